// Reads a sequence's choices from its steps, and writes changed ones back.

#include "KernelChoices.h"

#include "NamedSizes.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::kgen;
using transform::NamedSequenceOp;

namespace {
/// A choice that is one attribute of one step.
struct Knob {
  /// A flag or an optional number is left out where it is 0.
  enum Kind { Number, OptionalNumber, Flag, Dimension };

  StringRef name, step, attribute;
  Kind kind;
  /// The value that leaving the attribute out stands for.
  int64_t absent = 0;
  SmallVector<int64_t> values = {0, 1};
};
} // namespace

static SmallVector<Knob> getKnobs(int64_t processors = 1) {
  StringRef cores = "use_tensor_cores", work = "assign_work";
  return {{"rows", cores, "rows", Knob::Dimension},
          {"warpgroups", cores, "warpgroups", Knob::Number, 0, {1, 2, 3}},
          {"stages", cores, "stages", Knob::OptionalNumber, 0, {0, 2, 3, 4, 6}},
          {"ping_pong", cores, "ping_pong", Knob::Flag},
          {"team", "distribute", "cluster", Knob::Number, 1, {1, 2, 4, 8}},
          {"blocks",
           work,
           "blocks",
           Knob::Number,
           0,
           {0, processors, 2 * processors, 4 * processors, 8 * processors}},
          {"along", work, "along", Knob::Dimension},
          {"band", work, "band", Knob::Number, 1, {1, 2, 4, 8, 16, 64}},
          {"cluster", work, "cluster", Knob::Number, 1, {1, 2, 4}},
          {"descending", work, "descending", Knob::Flag}};
}

static StringRef getStepName(Operation &step) {
  return step.getName().getStringRef().drop_front(kStepPrefix.size());
}

static auto getSteps(NamedSequenceOp sequence) {
  return sequence.getBody().front().without_terminator();
}

static Operation *findStep(NamedSequenceOp sequence, StringRef name) {
  for (Operation &step : getSteps(sequence))
    if (getStepName(step) == name)
      return &step;
  return nullptr;
}

static Operation *createStep(StringRef name, Operation *next) {
  auto sequence = cast<NamedSequenceOp>(next->getParentOp());
  OperationState state(next->getLoc(), (kStepPrefix + name).str());
  state.addOperands(sequence.getArgument(0));
  return OpBuilder(next).create(state);
}

static int64_t getNumber(Operation *step, StringRef name, int64_t absent) {
  Attribute attribute = step ? step->getAttr(name) : Attribute();
  if (auto number = dyn_cast_or_null<IntegerAttr>(attribute))
    return number.getInt();
  return attribute ? 1 : absent;
}

static NamedSizes getSizes(Operation *step, StringRef name) {
  auto sizes = step ? step->getAttrOfType<ArrayAttr>(name) : ArrayAttr();
  return sizes ? getNamedSizes(sizes) : NamedSizes();
}

static bool isSerial(Operation *tile, StringAttr dim) {
  auto serial = tile->getAttrOfType<ArrayAttr>("serial");
  return serial && llvm::is_contained(serial, dim);
}

/// Whether each work item along the dimension would repeat a reduction.
static bool mustBeSerial(const DimFacts &dim) {
  return dim.isOutput && !dim.isRow;
}

/// Puts the dimension that each `merge` makes in the place of its digits.
static void applyMerges(NamedSequenceOp sequence, SmallVector<DimFacts> &dims) {
  for (transform::MergeOp merge : sequence.getOps<transform::MergeOp>()) {
    DimFacts whole;
    std::string name;
    for (StringAttr digit : merge.getDims().getAsRange<StringAttr>()) {
      name += digit.str();
      DimFacts *own = llvm::find_if(
          dims, [&](const DimFacts &dim) { return dim.name == digit; });
      if (own == dims.end())
        continue;
      own->size *= whole.size;
      whole = *own;
      dims.erase(own);
    }
    whole.name = StringAttr::get(sequence.getContext(), name);
    if (getSizes(findStep(sequence, "tile"), "sizes").contains(whole.name))
      dims.push_back(whole);
  }
}

KernelChoices::KernelChoices(NamedSequenceOp sequence, KernelOp kernel,
                             const Target &target)
    : sequence(sequence),
      usesTensorCores(findStep(sequence, "use_tensor_cores")),
      usesThreads(findStep(sequence, "distribute")),
      usesWarps(findStep(sequence, "multiply_in_warps")) {
  if (kernel) {
    KernelFacts facts(kernel);
    dims = facts.dims;
    applyMerges(sequence, dims);
    isProduct = !facts.reuse.empty();
    for (const AccessFacts &access : facts.accesses)
      bytes += access.bytes;
  } else {
    // All that is known of it is what its sequence shows.
    for (auto [dim, size] : getSizes(findStep(sequence, "tile"), "sizes"))
      dims.push_back({.name = dim, .size = 4 * size, .contiguousBytes = 1});
  }
  for (const DimFacts &dim : dims)
    if (dim.size > 1)
      addSizes(dim);
  if (kernel)
    addAttributes(target);
  if (kernel && usesTensorCores)
    add("stream", findStep(sequence, "stream") != nullptr, {0, 1});
  addUnknown();
}

void KernelChoices::add(const Twine &name, int64_t value,
                        ArrayRef<int64_t> values) {
  Choice choice{name.str(), std::to_string(value), {}};
  for (int64_t other : values)
    if (other != value)
      choice.alternatives.push_back(std::to_string(other));
  choices.push_back(std::move(choice));
}

/// From a quarter to four times `value`, but not far beyond `most`.
static SmallVector<int64_t> getNearby(int64_t value, int64_t most) {
  SmallVector<int64_t> values;
  for (int64_t each : {value / 4, value / 2, value * 2, value * 4})
    if (each >= 1 && each < 2 * most)
      values.push_back(each);
  return values;
}

void KernelChoices::addSizes(const DimFacts &dim) {
  Operation *tile = findStep(sequence, "tile");
  Operation *spread = findStep(sequence, "distribute");
  Operation *split = findStep(sequence, "split");
  auto read = [&](Operation *step, StringRef attribute) {
    return std::max<int64_t>(getSizes(step, attribute).lookup(dim.name), 1);
  };
  StringRef name = dim.name;
  int64_t size = read(tile, "sizes");
  if (!usesTensorCores) {
    add("tile." + name, size, getNearby(size, dim.size));
  } else if (size > 1) {
    SmallVector<int64_t> sizes;
    for (int64_t each : {16, 32, 64, 96, 128, 160, 176, 192, 208, 224, 256})
      if (each < dim.size + 64 && each * 4 >= size)
        sizes.push_back(each);
    add("tile." + name, size, sizes);
  }
  if (usesThreads) {
    int64_t threads = read(spread, "threads"), vector = read(spread, "vectors");
    add("threads." + name, threads, getNearby(threads, dim.size));
    if (dim.contiguousBytes > 0 || vector > 1)
      add("vectors." + name, vector, getNearby(vector, 8));
  }
  if (usesWarps && size > 1) {
    int64_t warps = read(findStep(sequence, "multiply_in_warps"), "warps");
    add("warps." + name, warps, getNearby(warps, 16));
  }
  if (dim.isRow && !usesTensorCores)
    add("serial." + name, isSerial(tile, dim.name), {0, 1});
  if (split && split->getAttr("dim") == dim.name) {
    int64_t ways = getNumber(split, "ways", 1);
    SmallVector<int64_t> values = getNearby(ways, dim.size / size);
    if (!llvm::is_contained(values, 1))
      values.push_back(1);
    add("split." + name, ways, values);
  } else if (!split && dim.isReduced && !dim.isOutput && dim.size >= 2 * size) {
    add("split." + name, 1, getNearby(1, dim.size / size));
  }
}

void KernelChoices::addAttributes(const Target &target) {
  for (const Knob &knob : getKnobs(target.multiprocessors)) {
    Operation *step = findStep(sequence, knob.step);
    if ((!step && knob.step != "assign_work") ||
        (knob.attribute == "cluster" && !target.hasClusters) ||
        (knob.name == "cluster" && !usesTensorCores))
      continue;
    if (knob.kind != Knob::Dimension) {
      add(knob.name, getNumber(step, knob.attribute, knob.absent), knob.values);
      continue;
    }
    auto own = step ? step->getAttrOfType<StringAttr>(knob.attribute) : nullptr;
    Choice choice{knob.name.str(), own ? own.str() : "", {}};
    for (const DimFacts &dim : dims) {
      if (!dim.isRow || dim.size == 1 || dim.name == own ||
          (knob.name == "rows" && get("tile", dim) == 1))
        continue;
      if (choice.value.empty())
        choice.value = dim.name.str();
      else
        choice.alternatives.push_back(dim.name.str());
    }
    if (!choice.value.empty())
      choices.push_back(std::move(choice));
  }
}

/// Any other number or flag in a step becomes the choice "STEP.ATTRIBUTE".
void KernelChoices::addUnknown() {
  SmallVector<Knob> knobs = getKnobs();
  for (Operation &step : getSteps(sequence)) {
    StringRef stepName = getStepName(step);
    if (stepName == "split" || stepName == "merge" ||
        findStep(sequence, stepName) != &step)
      continue;
    for (NamedAttribute attribute : step.getAttrDictionary()) {
      StringRef name = attribute.getName();
      if (!isa<IntegerAttr, UnitAttr>(attribute.getValue()) ||
          llvm::any_of(knobs, [&](const Knob &knob) {
            return knob.step == stepName && knob.attribute == name;
          }))
        continue;
      int64_t value = getNumber(&step, name, 0);
      add(stepName + "." + name, value,
          isa<UnitAttr>(attribute.getValue())
              ? SmallVector<int64_t>{0}
              : getNearby(std::max<int64_t>(value, 1), 2 * value + 2));
    }
  }
}

const Choice *KernelChoices::find(StringRef name) const {
  auto found = llvm::find_if(
      choices, [&](const Choice &choice) { return choice.name == name; });
  return found == choices.end() ? nullptr : &*found;
}

int64_t KernelChoices::get(const Twine &name, const Changes &changes) const {
  int64_t value = 1;
  if (auto changed = changes.find(name.str()); changed != changes.end())
    llvm::to_integer(changed->second, value, 10);
  else if (const Choice *choice = find(name.str()))
    llvm::to_integer(choice->value, value, 10);
  return value;
}

int64_t KernelChoices::getLength(const DimFacts &dim,
                                 const Changes &changes) const {
  int64_t ways = get("split", dim, changes);
  int64_t multiple = ways > 1 ? get("tile", dim, changes) : 1;
  return llvm::divideCeilSigned(dim.size, ways * multiple) * multiple;
}

double KernelChoices::countItems(const Changes &changes) const {
  double items = 1;
  for (const DimFacts &dim : dims) {
    bool isDealt = dim.isRow && !(find("serial." + dim.name.str()) &&
                                  get("serial", dim, changes));
    items *= static_cast<double>(
        isDealt ? llvm::divideCeilSigned(dim.size, get("tile", dim, changes))
                : llvm::divideCeilSigned(dim.size, getLength(dim, changes)));
  }
  return items;
}

bool KernelChoices::altersAddedKernels(const Changes &changes) const {
  return llvm::any_of(dims, [&](const DimFacts &dim) {
    return get("split", dim) != get("split", dim, changes) ||
           (get("split", dim) > 1 &&
            get("tile", dim) != get("tile", dim, changes));
  });
}

void KernelChoices::writeSizes(NamedSequenceOp copy,
                               const Changes &changes) const {
  Operation *tile = findStep(copy, "tile");
  auto update = [&](Operation *step, StringRef attribute, StringRef family) {
    NamedSizes sizes = getSizes(step, attribute);
    for (const DimFacts &dim : dims)
      if (find((family + "." + dim.name.getValue()).str()))
        sizes[dim.name] = get(family, dim, changes);
    sizes.remove_if([](auto entry) { return entry.second == 1; });
    step->setAttr(attribute, getNamedSizesAttr(copy.getContext(), sizes));
  };
  update(tile, "sizes", "tile");
  if (Operation *spread = findStep(copy, "distribute")) {
    update(spread, "threads", "threads");
    update(spread, "vectors", "vectors");
  }

  if (Operation *spread = findStep(copy, "multiply_in_warps"))
    update(spread, "warps", "warps");

  SmallVector<Attribute> serial;
  for (const DimFacts &dim : dims)
    if (find("serial." + dim.name.str()) ? get("serial", dim, changes) != 0
        : mustBeSerial(dim)
            ? dim.isDynamic || dim.size > get("tile", dim, changes)
            : isSerial(tile, dim.name))
      serial.push_back(dim.name);
  tile->removeAttr("serial");
  if (!serial.empty())
    tile->setAttr("serial", Builder(copy).getArrayAttr(serial));
}

void KernelChoices::writeSplit(NamedSequenceOp copy,
                               const Changes &changes) const {
  if (Operation *old = findStep(copy, "split"))
    old->erase();
  Builder builder(copy);
  for (const DimFacts &dim : dims) {
    if (get("split", dim, changes) == 1)
      continue;
    Operation *split = createStep("split", findStep(copy, "tile"));
    split->setAttr("dim", dim.name);
    split->setAttr("ways",
                   builder.getI64IntegerAttr(get("split", dim, changes)));
    split->setAttr("multiple",
                   builder.getI64IntegerAttr(get("tile", dim, changes)));
  }
}

static void setAttribute(Operation *step, const Knob &knob, StringRef value) {
  Builder builder(step);
  int64_t number = 0;
  llvm::to_integer(value, number, 10);
  if (knob.kind == Knob::Dimension)
    step->setAttr(knob.attribute, builder.getStringAttr(value));
  else if (number == 0 && knob.kind != Knob::Number)
    step->removeAttr(knob.attribute);
  else if (knob.kind == Knob::Flag)
    step->setAttr(knob.attribute, builder.getUnitAttr());
  else
    step->setAttr(knob.attribute, builder.getI64IntegerAttr(number));
}

static void writeAttribute(NamedSequenceOp copy, StringRef name,
                           StringRef value) {
  for (const Knob &knob : getKnobs()) {
    if (knob.name != name)
      continue;
    Operation *step = findStep(copy, knob.step);
    if (!step)
      step = createStep(knob.step, copy.getBody().front().getTerminator());
    return setAttribute(step, knob, value);
  }
  auto [stepName, attribute] = name.split('.');
  Operation *step = findStep(copy, stepName);
  Attribute old = step ? step->getAttr(attribute) : Attribute();
  if (stepName != "split" && isa_and_present<IntegerAttr, UnitAttr>(old))
    setAttribute(step,
                 {name, stepName, attribute,
                  isa<UnitAttr>(old) ? Knob::Flag : Knob::Number},
                 value);
}

void KernelChoices::write(NamedSequenceOp copy, Changes changes) const {
  for (const DimFacts &dim : dims)
    if (std::string name = "tile." + dim.name.str(); find(name))
      changes[name] = std::to_string(
          llvm::alignTo(get(name, changes), get("threads", dim, changes) *
                                                get("vectors", dim, changes)));
  writeSizes(copy, changes);
  if (altersAddedKernels(changes))
    writeSplit(copy, changes);

  if (const Choice *along = find("along"))
    if (changes.contains("band") || changes.contains("cluster") ||
        changes.contains("descending"))
      changes.try_emplace("along", along->value);
  for (const auto &[name, value] : changes)
    writeAttribute(copy, name, value);
  if (changes.contains("stream")) {
    if (Operation *old = findStep(copy, "stream"))
      old->erase();
    if (get("stream", changes))
      createStep("stream", copy.getBody().front().getTerminator());
  }
}
