// Loads and stores of global memory: as wide as alignment allows, and checked
// only where their subscripts are not proven.

#include "KGen/Conversion/Bits.h"
#include "Lowerings.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include <numeric>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

namespace {

constexpr int64_t kWidestAccessBytes = 16;

/// One instruction's worth of a tile.
struct Piece {
  SmallVector<int64_t> registers;
  Value address;
  /// Null if it is always inside the tensor.
  Value isInside;
};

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

  SmallVector<Piece> getPieces();

  /// LLVM knows neither float8 nor signs, and a bool takes a byte.
  bool isHeldAsBits() const { return type.getElementTypeBitWidth() <= 8; }
  Type getElementType() const {
    return isHeldAsBits() ? getBitsType(type.getElementType())
                          : type.getElementType();
  }
  VectorType getVectorType() const {
    return VectorType::get(width, getElementType());
  }
  int64_t getBytes() const { return width * getElementBytes(); }

private:
  int64_t getElementBytes() const {
    return getElementType().getIntOrFloatBitWidth() / 8;
  }
  void chooseVector();
  bool isVector(StringAttr dim, int64_t candidate);
  std::optional<int64_t> getStride(SpreadAttr spread);
  Value getAddress(RegisterIndex index);
  Value checkBounds(const RegisterIndex &index);

  Thread &thread;
  MemRefType type;
  const Memory &memory;
  ValueRange subscripts;
  ArrayRef<bool> inBounds;
  LayoutAttr layout;
  StringAttr vectorDim;
  int64_t width = 1;
  /// For the dimensions along which addresses step evenly, in elements.
  DenseMap<StringAttr, int64_t> strides;
  DenseMap<int64_t, Value> bases;
};

} // namespace

/// Whether each run along `dim` is contiguous, aligned, and wholly inside or
/// wholly outside the tensor.
bool Access::isVector(StringAttr dim, int64_t candidate) {
  bool isFound = false;
  for (auto [subscript, size] :
       llvm::reverse(llvm::zip(subscripts, type.getShape()))) {
    auto run = thread.progressions.get(subscript, dim, candidate);
    bool isLast = !isFound && size != 1;
    if (!run || run->step != isLast ||
        (isLast && (ShapedType::isDynamic(size) ||
                    std::gcd(size, run->alignment) % candidate != 0)))
      return false;
    isFound |= isLast;
  }
  return isFound;
}

void Access::chooseVector() {
  for (SpreadAttr spread : layout.getSpreads()) {
    int64_t candidate = std::gcd(countConsecutive(spread.getDigits()),
                                 kWidestAccessBytes / getElementBytes());
    while (candidate > width && !isVector(spread.getDim(), candidate))
      candidate /= 2;
    if (candidate > width) {
      width = candidate;
      vectorDim = spread.getDim();
    }
  }
}

std::optional<int64_t> Access::getStride(SpreadAttr spread) {
  int64_t stride = 0;
  for (auto [subscript, size] : llvm::zip(subscripts, type.getShape())) {
    auto run = thread.progressions.get(subscript, spread.getDim(),
                                       countPositions(spread.getDigits()));
    if (!run || (stride != 0 && ShapedType::isDynamic(size)) ||
        llvm::MulOverflow(stride, size, stride) ||
        std::abs(stride += run->step) > INT32_MAX)
      return std::nullopt;
  }
  return stride;
}

/// Elements share one computed address wherever they are a constant apart.
Value Access::getAddress(RegisterIndex index) {
  int64_t distance = 0;
  for (auto &[dim, number] : index) {
    if (!strides.contains(dim))
      continue;
    distance += strides[dim] * getPosition(layout.lookup(dim).getDigits(), 0,
                                           std::exchange(number, 0));
  }
  auto advance = [&](Value pointer, Value elements) -> Value {
    return LLVM::GEPOp::create(thread.builder, pointer.getType(),
                               getElementType(), pointer, elements);
  };
  Value &base = bases[joinRegister(layout, index)];
  if (!base) {
    Integer offset(thread.builder, 0);
    for (auto [subscript, size] : llvm::zip(subscripts, memory.sizes))
      offset = offset * size + thread.get(subscript, index);
    base = advance(memory.pointer, offset);
  }
  return advance(base, Integer(thread.builder, distance));
}

Value Access::checkBounds(const RegisterIndex &index) {
  std::optional<Integer> isInside;
  for (auto [subscript, size, isProven] :
       llvm::zip(subscripts, memory.sizes, inBounds)) {
    if (isProven)
      continue;
    Integer fits = thread.wrap(thread.get(subscript, index))
                       .compare(arith::CmpIPredicate::ult, size);
    isInside = isInside ? *isInside & fits : fits;
  }
  return isInside ? Value(*isInside) : Value();
}

SmallVector<Piece> Access::getPieces() {
  SmallVector<Piece> pieces;
  for (int64_t number : llvm::seq(layout.countRegisters())) {
    RegisterIndex index = splitRegister(layout, number);
    if (width > 1 && index[vectorDim] % width != 0)
      continue;
    Piece piece{{number}, getAddress(index), checkBounds(index)};
    while (std::ssize(piece.registers) < width) {
      ++index[vectorDim];
      piece.registers.push_back(joinRegister(layout, index));
    }
    pieces.push_back(std::move(piece));
  }
  return pieces;
}

static Value loadPiece(const Piece &piece, const Access &access,
                       ImplicitLocOpBuilder &builder) {
  VectorType type = access.getVectorType();
  auto load = [&]() -> Value {
    return LLVM::LoadOp::create(builder, type, piece.address, access.getBytes(),
                                /*isVolatile=*/false, /*isNonTemporal=*/false,
                                /*isInvariant=*/true);
  };
  if (!piece.isInside)
    return load();
  auto branch = scf::IfOp::create(builder, type, piece.isInside,
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(builder, load());
  builder.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(
      builder, arith::ConstantOp::create(builder, builder.getZeroAttr(type))
                   .getResult());
  return branch.getResult(0);
}

void tile::lower(LoadOp load, Thread &thread) {
  Access access(load, thread);
  Registers elements(getLayout(load.getType()).countRegisters());
  for (const Piece &piece : access.getPieces()) {
    Value vector = loadPiece(piece, access, thread.builder);
    for (auto [lane, number] : llvm::enumerate(piece.registers)) {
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

/// Whether this is the first of the threads that hold the same elements; null
/// if no two do.
static Value isFirstCopy(LayoutAttr layout, Thread &thread) {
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
  return first.equals(thread.getId() % thread.teamSize);
}

void tile::lower(StoreOp store, Thread &thread) {
  Access access(store, thread);
  Value isFirst = isFirstCopy(getLayout(store.getValue().getType()), thread);
  for (const Piece &piece : access.getPieces()) {
    Value vector =
        thread.pack(llvm::map_to_vector(piece.registers, [&](int64_t number) {
          Value element = thread.get(store.getValue())[number];
          return access.isHeldAsBits() ? toBits(thread.builder, element)
                                       : element;
        }));
    Value condition = !piece.isInside ? isFirst
                      : isFirst       ? thread.wrap(isFirst) & piece.isInside
                                      : piece.isInside;
    thread.when(condition, [&] {
      LLVM::StoreOp::create(thread.builder, vector, piece.address,
                            access.getBytes());
    });
  }
}
