// Loads and stores of global memory: as wide as alignment allows, and checked
// only where their subscripts are not proven.

#include "KGen/Conversion/Addressing.h"
#include "KGen/Conversion/Atomics.h"
#include "KGen/Conversion/Bits.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"
#include "KeptValues.h"
#include "Lowerings.h"
#include "Operands.h"
#include "RaggedRow.h"
#include "RegisterDistance.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include <numeric>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

namespace {

constexpr int64_t kWidestAccessBytes = 16;
/// Shorter vectors do not repay the tests that a ragged row makes.
constexpr int64_t kNarrowestRagged = 4;

class Access {
public:
  template <typename AccessOp>
  Access(AccessOp op, Thread &thread)
      : thread(thread), type(op.getMemory().getType()),
        memory(thread.memories.at(op.getMemory())),
        subscripts(op.getSubscripts()), inBounds(op.getInBounds()),
        layout(getLayout(op.getValue().getType())) {
    chooseVector();
    for (SpreadAttr spread : layout.getSpreads())
      if (std::optional<int64_t> stride = getStride(spread))
        strides[spread.getDim()] = *stride;
  }

  /// The registers of each vector, in order.
  SmallVector<SmallVector<int64_t>> getVectors() const;
  /// The length of the vectors, or 2 if only the running code knows it.
  int64_t getProvenWidth() const { return isRagged ? 2 : width; }
  SmallVector<Value> load(LoadOp op);
  /// Does nothing unless `condition`, which may be null for true.
  void store(ArrayRef<Value> vectors, Value condition);
  void combine(arith::AtomicRMWKind kind, ArrayRef<Value> elements,
               Value condition);

  /// LLVM knows neither float8 nor signs, and a bool takes a byte.
  bool isHeldAsBits() const { return type.getElementTypeBitWidth() <= 8; }

  /// Whether alignment, or the lack of runs, leaves a tile only small accesses.
  /// A tile can start where a dense row is aligned, but not a view's.
  bool isPiecemeal() const {
    bool isNarrow = 2 * width * getElementBytes() < kWidestAccessBytes;
    if (!isDense(type) && !subscripts.empty())
      return isNarrow || isRagged;
    return isNarrow && layout.getSpreads().size() > 1;
  }

private:
  Type getElementType() const {
    return isHeldAsBits() ? getBitsType(type.getElementType())
                          : type.getElementType();
  }
  VectorType getVectorType() const {
    return VectorType::get(width, getElementType());
  }
  int64_t getElementBytes() const {
    return getElementType().getIntOrFloatBitWidth() / 8;
  }
  void chooseVector();
  bool liesInOneRow(SpreadAttr spread);
  bool isVector(StringAttr dim, int64_t candidate);
  std::optional<int64_t> getStride(SpreadAttr spread);
  Value getAddress(RegisterIndex index);
  Value checkBounds(ValueRange checked, const RegisterIndex &index,
                    Value condition);
  RaggedRow getRow(Value condition) {
    return {thread,
            memory,
            type,
            subscripts,
            getVectorType(),
            checkBounds(subscripts.drop_back(), RegisterIndex(), condition)};
  }

  Thread &thread;
  MemRefType type;
  const Memory &memory;
  ValueRange subscripts;
  ArrayRef<bool> inBounds;
  LayoutAttr layout;
  StringAttr vectorDim;
  int64_t width = 1;
  /// Whether the vectors are not proven to be aligned and whole.
  bool isRagged = false;
  /// For the dimensions along which addresses step evenly, in elements.
  DenseMap<StringAttr, int64_t> strides;
  DenseMap<int64_t, Value> bases;
};

} // namespace

/// Whether each run along `dim` is contiguous, aligned, and wholly inside or
/// wholly outside the tensor.
bool Access::isVector(StringAttr dim, int64_t candidate) {
  bool isFound = false;
  for (int64_t position : llvm::reverse(llvm::seq(type.getRank()))) {
    auto run = thread.progressions.get(subscripts[position], dim, candidate);
    bool isLast = !isFound && type.getDimSize(position) != 1;
    if (!run || run->step != isLast ||
        (isLast &&
         std::gcd(getVectorLimit(type, position), run->alignment) % candidate !=
             0))
      return false;
    isFound |= isLast;
  }
  return isFound;
}

bool Access::liesInOneRow(SpreadAttr spread) {
  if (layout.getSpreads().size() != 1 || subscripts.empty() ||
      llvm::any_of(subscripts.drop_back().getTypes(),
                   llvm::IsaPred<ShapedType>))
    return false;
  auto run = thread.progressions.get(subscripts.back(), spread.getDim(),
                                     countPositions(spread.getDigits()));
  return run && run->step == 1;
}

void Access::chooseVector() {
  for (SpreadAttr spread : layout.getSpreads()) {
    int64_t widest = std::gcd(countConsecutive(spread.getDigits()),
                              kWidestAccessBytes / getElementBytes());
    int64_t candidate = widest;
    while (candidate > width && !isVector(spread.getDim(), candidate))
      candidate /= 2;
    isRagged =
        candidate == 1 && widest >= kNarrowestRagged && liesInOneRow(spread);
    if (isRagged)
      candidate = widest;
    if (candidate > width) {
      width = candidate;
      vectorDim = spread.getDim();
    }
  }
}

std::optional<int64_t> Access::getStride(SpreadAttr spread) {
  SmallVector<int64_t> steps;
  for (Value subscript : subscripts) {
    auto run = thread.progressions.get(subscript, spread.getDim(),
                                       countPositions(spread.getDigits()));
    if (!run)
      return std::nullopt;
    steps.push_back(run->step);
  }
  return getDistance(type, steps);
}

/// Elements share one computed address wherever they are a constant apart.
Value Access::getAddress(RegisterIndex index) {
  int64_t distance = 0;
  for (auto &[dim, number] : index) {
    if (strides.contains(dim)) {
      distance += strides[dim] * getPosition(layout.lookup(dim).getDigits(), 0,
                                             std::exchange(number, 0));
    } else if (auto offset = findOffset(subscripts, type, {{dim, number}})) {
      distance += *offset;
      number = 0;
    }
  }
  auto advance = [&](Value pointer, Value elements) -> Value {
    return LLVM::GEPOp::create(thread.builder, pointer.getType(),
                               getElementType(), pointer, elements);
  };
  Value &base = bases[joinRegister(layout, index)];
  if (!base) {
    base = advance(memory.pointer,
                   getOffset(thread.builder, memory,
                             getElements(subscripts, index, thread)));
  }
  return advance(base, Integer(thread.builder, distance));
}

/// Adds the checks of the leading subscripts to `condition`. Null means true.
Value Access::checkBounds(ValueRange checked, const RegisterIndex &index,
                          Value condition) {
  for (auto [subscript, size, isProven] :
       llvm::zip(checked, memory.sizes, inBounds)) {
    if (isProven)
      continue;
    Integer fits = thread.wrap(thread.get(subscript, index))
                       .compare(arith::CmpIPredicate::ult, size);
    condition = condition ? fits & condition : fits;
  }
  return condition;
}

SmallVector<SmallVector<int64_t>> Access::getVectors() const {
  SmallVector<SmallVector<int64_t>> vectors;
  for (int64_t number : llvm::seq(layout.countRegisters())) {
    RegisterIndex index = splitRegister(layout, number);
    if (width > 1 && index[vectorDim] % width != 0)
      continue;
    vectors.push_back({number});
    while (std::ssize(vectors.back()) < width) {
      ++index[vectorDim];
      vectors.back().push_back(joinRegister(layout, index));
    }
  }
  return vectors;
}

SmallVector<Value> Access::load(LoadOp op) {
  if (isRagged)
    return getRow({}).load();
  Value isNeeded = isKept(op) ? isAnyChosen(op, thread) : Value();
  auto *read = op->hasAttr(kReadOnceAttrName) &&
                       width * getElementBytes() == kWidestAccessBytes
                   ? loadOnceIf
                   : loadIf;
  return llvm::map_to_vector(getVectors(), [&](ArrayRef<int64_t> registers) {
    RegisterIndex index = splitRegister(layout, registers.front());
    Value address = getAddress(index);

    return read(checkBounds(subscripts, index, isNeeded), getVectorType(),
                address, thread);
  });
}

void Access::store(ArrayRef<Value> vectors, Value condition) {
  if (isRagged)
    return getRow(condition).store(vectors);
  for (auto [vector, registers] : llvm::zip(vectors, getVectors())) {
    RegisterIndex index = splitRegister(layout, registers.front());
    Value address = getAddress(index);
    thread.when(checkBounds(subscripts, index, condition), [&] {
      LLVM::StoreOp::create(thread.builder, vector, address,
                            width * getElementBytes());
    });
  }
}

void Access::combine(arith::AtomicRMWKind kind, ArrayRef<Value> elements,
                     Value condition) {
  for (auto [number, element] : llvm::enumerate(elements)) {
    RegisterIndex index = splitRegister(layout, static_cast<int64_t>(number));
    Value address = getAddress(index);
    thread.when(checkBounds(subscripts, index, condition),
                [&] { emitAtomic(thread.builder, kind, address, element); });
  }
}

void tile::lower(LoadOp load, Thread &thread) {
  Access access(load, thread);
  if (!load->hasAttr(kReadOnceAttrName) && !isKept(load) &&
      succeeded(lowerAsWindow(load, access.getProvenWidth(), thread)))
    return;
  if (access.isPiecemeal() && tryLoadShifted(load, thread))
    return;
  Registers elements(getLayout(load.getType()).countRegisters());
  for (auto [vector, registers] :
       llvm::zip(access.load(load), access.getVectors())) {
    for (auto [lane, number] : llvm::enumerate(registers)) {
      Value element = vector::ExtractOp::create(thread.builder, vector,
                                                static_cast<int64_t>(lane));
      elements[number] = access.isHeldAsBits()
                             ? fromBits(thread.builder, element,
                                        getElementTypeOrSelf(load.getType()))
                             : element;
    }
  }
  thread.set(load, std::move(elements));
}

Value tile::isFirstCopy(LayoutAttr layout, Thread &thread) {
  Integer first = thread.i32(0);
  int64_t distinct = 1;
  for (SpreadAttr spread : layout.getSpreads()) {
    for (Digit digit : spread.getDigits()) {
      if (digit.isRegister())
        continue;
      first = first + thread.getPosition(digit) * digit.stride;
      distinct *= digit.size;
    }
  }
  if (distinct == thread.teamSize)
    return {};
  return first.equals(thread.getTeamId() % thread.teamSize);
}

void tile::lower(StoreOp store, Thread &thread) {
  Access access(store, thread);
  Value isFirst = isFirstCopy(getLayout(store.getValue().getType()), thread);
  if (store.getAtomic())
    return access.combine(*store.getAtomic(), thread.get(store.getValue()),
                          isFirst);
  SmallVector<Value> vectors;
  for (ArrayRef<int64_t> registers : access.getVectors())
    vectors.push_back(
        thread.pack(llvm::map_to_vector(registers, [&](int64_t number) {
          Value element = thread.get(store.getValue())[number];
          return access.isHeldAsBits() ? toBits(thread.builder, element)
                                       : element;
        })));
  access.store(vectors, isFirst);
}
