// Merging is re-indexing: each old index becomes a digit of the new one. Only
// the major digit can run past its end, so only its padding needs masks.

#include "KGen/Dialect/KGen/Transforms/Merging.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/Indices.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"
#include "Reindexer.h"

using namespace mlir;
using namespace mlir::kgen;

StringAttr Merge::getName() const {
  std::string name;
  for (StringAttr dim : dims)
    name += dim.getValue();
  return StringAttr::get(dims.front().getContext(), name);
}

/// Whether a write skips the positions outside a dimension.
static bool clips(WriteOp write, IotaOp iota) {
  return llvm::is_contained(
      llvm::zip(write.getSubscripts(),
                write.getDestination().getType().getShape()),
      std::tuple(iota.getResult(), iota.getExpectedSize()));
}

/// Whether each reduction and each write takes all the dimensions or none.
static StringRef findSeparatingOp(KernelOp kernel, const Merge &merge) {
  KernelBuilder builder(kernel);
  for (Operation &op : kernel.getOps()) {
    bool isWrite = isa<WriteOp>(op);
    Dims own = isWrite ? builder.unite(op.getOperands()) : getReducedDims(&op);
    int64_t shared = llvm::count_if(merge.dims, [&](StringAttr dim) {
      return llvm::is_contained(own, dim);
    });
    if (shared > 0 && shared < std::ssize(merge.dims))
      return "a reduction or an output has only some of the dimensions";
    if (shared > 0 && isWrite && merge.isPadded() &&
        !clips(cast<WriteOp>(op), builder.getIota(merge.dims.back())))
      return "an output has the padded dimension, but not as a plain subscript";
  }
  return "";
}

StringRef mlir::kgen::findObstacle(KernelOp kernel, const Merge &merge) {
  constexpr int64_t kMaxSize = 1 << 30;
  if (!Reindexer::accepts(kernel))
    return "the kernel has a scan";
  if (merge.dims.empty() ||
      llvm::SmallDenseSet<StringAttr>(merge.dims.begin(), merge.dims.end())
              .size() != merge.dims.size())
    return "it needs distinct dimensions";
  KernelBuilder builder(kernel);
  int64_t size = 1;
  for (StringAttr dim : merge.dims) {
    IotaOp iota = builder.getIota(dim);
    int64_t own = iota.getExpectedSize();
    if (iota.getSize() || own == 0)
      return "a dimension is dynamic or empty";
    own += dim == merge.dims.back() ? merge.before + merge.after : 0;
    if (own > kMaxSize || (size *= own) > kMaxSize)
      return "it would have more than 2^30 positions";
  }
  if (merge.dims.size() > 1 && builder.getIota(merge.getName()))
    return "the kernel has a dimension of the new name";
  return findSeparatingOp(kernel, merge);
}

namespace {

class Merger {
public:
  Merger(KernelOp kernel, const Merge &merge);

  void run();

private:
  bool continuesRow(const MemoryAccess &access, size_t position) const;
  void collapse(Value memory);
  void adjustMasks();
  Value buildDigits(KernelBuilder &builder, Value number, size_t first,
                    size_t last);
  Value buildSubscript(Reindexer &reindexer, const LinearForm &old,
                       Value number);
  void trySliding(Reindexer &reindexer, ReadOp read);
  void rebuildSubscript(Reindexer &reindexer, Value subscript);

  KernelOp kernel;
  const Merge &merge;
  /// The old indices, and their sizes with the padding.
  SmallVector<Value> iotas;
  SmallVector<int64_t> sizes;
  Value merged;
};

} // namespace

Merger::Merger(KernelOp kernel, const Merge &merge)
    : kernel(kernel), merge(merge) {
  KernelBuilder builder(kernel);
  for (StringAttr dim : merge.dims) {
    iotas.push_back(builder.getIota(dim));
    sizes.push_back(builder.getIota(dim).getExpectedSize());
  }
  sizes.back() += merge.before + merge.after;
}

/// Whether a subscript is a minor digit that spans its dimension, and the one
/// before it is the next digit. At the end of the tensor, that may be moved.
bool Merger::continuesRow(const MemoryAccess &access, size_t position) const {
  ArrayRef<int64_t> shape = access.getShape();
  size_t digit =
      llvm::find(iotas, access.subscripts[position].get()) - iotas.begin();
  if (digit == 0 || digit == iotas.size() || shape[position] != sizes[digit] ||
      ShapedType::isDynamic(shape[position - 1]) ||
      (merge.isPadded() && digit + 1 == iotas.size()))
    return false;
  Value outer = access.subscripts[position - 1].get();
  if (outer == iotas[digit - 1])
    return true;
  std::optional<LinearForm> form = expandIndex(outer);
  return position + 1 == shape.size() && form &&
         form->terms.lookup(iotas[digit - 1]) == 1 &&
         llvm::all_of(llvm::make_first_range(form->terms), [](Value term) {
           return term.getDefiningOp<IotaOp>() != nullptr;
         });
}

/// Joins the dimensions of a tensor that all its accesses walk as one. A minor
/// digit is never out of range, so what was outside the tensor still is.
void Merger::collapse(Value memory) {
  SmallVector<std::pair<Operation *, MemoryAccess>> accesses;
  for (Operation *user : memory.getUsers()) {
    std::optional<MemoryAccess> access = MemoryAccess::match(user);
    if (!access)
      return;
    accesses.emplace_back(user, *access);
  }
  auto type = cast<MemRefType>(memory.getType());
  SmallVector<bool> joins;
  for (int64_t position : llvm::seq(type.getRank()))
    joins.push_back(position > 0 && !accesses.empty() &&
                    continuesOuter(type, position) &&
                    llvm::all_of(accesses, [&](auto &entry) {
                      return continuesRow(entry.second, position);
                    }));

  KernelBuilder builder(kernel);
  for (auto &[op, access] : accesses) {
    builder.setInsertionPoint(op);
    SmallVector<Value> subscripts;
    for (auto [old, size, isJoined] :
         llvm::zip(access.subscripts, type.getShape(), joins)) {
      Value subscript = old.get();
      if (isJoined)
        subscript = builder.apply<arith::AddIOp>(
            {applyConstant<arith::MulIOp>(builder, subscripts.pop_back_val(),
                                          size),
             subscript});
      subscripts.push_back(subscript);
    }
    access.subscripts.assign(subscripts);
  }
  memory.setType(joinDims(type, joins));
}

/// Padding of the last dimension becomes a condition wherever it matters.
void Merger::adjustMasks() {
  KernelBuilder builder(kernel);
  auto last = iotas.back().getDefiningOp<IotaOp>();
  builder.setInsertionPointAfter(last);
  Value isReal =
      builder.compare(arith::CmpIPredicate::ult, last, builder.getSize(last));
  for (MaskOp mask : llvm::to_vector(kernel.getOps<MaskOp>())) {
    if (merge.isPadded() && llvm::is_contained(mask.getAlong(), iotas.back()))
      mask.getConditionsMutable().append(isReal);
    mask.getAlongMutable().assign(
        llvm::filter_to_vector(mask.getAlong(), [&](Value iota) {
          return !llvm::is_contained(llvm::drop_begin(iotas), iota);
        }));
    if (mask.getAlong().empty() && mask.getConditions().empty() &&
        mask.getValue().getType() == mask.getType())
      mask.replaceAllUsesWith(mask.getValue());
  }
}

/// The number that some neighbouring digits of a number spell.
Value Merger::buildDigits(KernelBuilder &builder, Value number, size_t first,
                          size_t last) {
  if (int64_t weight = llvm::product_of(ArrayRef(sizes).drop_front(last + 1));
      weight > 1)
    number = applyConstant<FloorDivOp>(builder, number, weight);
  if (first > 0)
    number = applyConstant<ModOp>(
        builder, number,
        llvm::product_of(ArrayRef(sizes).slice(first, last - first + 1)));
  return number;
}

/// Digits that a subscript weighs as the merged index does stay together, and
/// constants meet, so that later passes see what is contiguous and aligned.
Value Merger::buildSubscript(Reindexer &reindexer, const LinearForm &old,
                             Value number) {
  KernelBuilder &builder = reindexer.getBuilder();
  auto weigh = [&](size_t digit) { return old.terms.lookup(iotas[digit]); };
  SmallVector<std::pair<Value, int64_t>> terms;
  for (size_t first = 0, last = 0; first < iotas.size(); first = ++last) {
    if (weigh(first) == 0)
      continue;
    while (last + 1 < iotas.size() &&
           weigh(last) == weigh(last + 1) * sizes[last + 1])
      ++last;
    terms.emplace_back(buildDigits(builder, number, first, last), weigh(last));
  }
  for (auto [term, coefficient] : old.terms)
    if (!llvm::is_contained(iotas, term))
      terms.emplace_back(reindexer.get(term), coefficient);
  return buildIndex(builder, terms,
                    old.constant - merge.before * weigh(iotas.size() - 1));
}

void Merger::rebuildSubscript(Reindexer &reindexer, Value subscript) {
  std::optional<LinearForm> old = expandIndex(subscript);
  if (old && llvm::any_of(iotas, [&](Value iota) {
        return iota != subscript && old->terms.contains(iota);
      }))
    reindexer.substitute(subscript, buildSubscript(reindexer, *old, merged));
}

/// If the padding behind the last digit is as long as a window's reach, a tap
/// added to that digit never carries. So it can be added to the merged index,
/// and all the taps read one run of positions.
void Merger::trySliding(Reindexer &reindexer, ReadOp read) {
  SmallVector<LinearForm> forms;
  for (Value subscript : read.getSubscripts()) {
    std::optional<LinearForm> form = expandIndex(subscript);
    if (!form)
      return;
    forms.push_back(*form);
  }
  auto isMoved = [&](Value subscript) {
    return hasDim(subscript, merge.dims.back());
  };
  if (llvm::count_if(read.getSubscripts(), isMoved) != 1)
    return;
  LinearForm &window = forms[llvm::find_if(read.getSubscripts(), isMoved) -
                             read.getSubscripts().begin()];
  const auto *tap = llvm::find_if(window.terms, [&](auto term) {
    auto iota = term.first.template getDefiningOp<IotaOp>();
    return iota && !iota.getSize() && !llvm::is_contained(iotas, term.first) &&
           iota.getExpectedSize() > 1 &&
           (iota.getExpectedSize() - 1) * std::abs(term.second) <= merge.after;
  });
  if (window.terms.lookup(iotas.back()) != 1 || tap == window.terms.end())
    return;

  auto [index, slope] = *tap;
  int64_t lead = std::max<int64_t>(-slope, 0) *
                 (index.getDefiningOp<IotaOp>().getExpectedSize() - 1);
  window.terms.erase(index);
  window.constant -= lead;
  KernelBuilder &builder = reindexer.getBuilder();
  Value number =
      buildIndex(builder, {{merged, 1}, {reindexer.get(index), slope}}, lead);
  auto subscripts = llvm::map_to_vector(forms, [&](const LinearForm &form) {
    return buildSubscript(reindexer, form, number);
  });
  builder.setLoc(read.getLoc());
  Value slid = builder.read(reindexer.get(read.getSource()), subscripts);
  slid.getDefiningOp()->setDiscardableAttrs(
      read->getDiscardableAttrDictionary());
  reindexer.substitute(read, slid);
}

void Merger::run() {
  for (Value argument : kernel.getBody()->getArguments())
    if (isa<MemRefType>(argument.getType()))
      collapse(argument);
  adjustMasks();

  Reindexer reindexer(kernel);
  KernelBuilder &builder = reindexer.getBuilder();
  int64_t size = llvm::product_of(sizes);
  for (IotaOp iota : reindexer.getOld().getOps<IotaOp>()) {
    if (!llvm::is_contained(iotas, iota.getResult()))
      reindexer.keep(iota);
    else if (!merged)
      merged = builder.addDim(merge.getName(), builder.getI64IntegerAttr(size),
                              size);
  }
  for (auto [digit, iota] : llvm::enumerate(iotas)) {
    reindexer.substitute(
        iota,
        buildIndex(builder, {{buildDigits(builder, merged, digit, digit), 1}},
                   iota == iotas.back() ? -merge.before : 0));
    reindexer.reduceAlong(merge.dims[digit], merged);
  }
  for (Operation &op : reindexer.getOld())
    if (std::optional<MemoryAccess> access = MemoryAccess::match(&op))
      for (OpOperand &subscript : access->subscripts)
        rebuildSubscript(reindexer, subscript.get());
  for (ReadOp read : reindexer.getOld().getOps<ReadOp>())
    trySliding(reindexer, read);
  reindexer.rewriteWrites();
  eraseDeadOps(kernel);
}

void mlir::kgen::mergeDims(KernelOp kernel, const Merge &merge) {
  Merger(kernel, merge).run();
}
