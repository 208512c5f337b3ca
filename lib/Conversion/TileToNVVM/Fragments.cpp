// Products without wgmma. A warp's part of an accumulator is a row of mma.sync
// tiles for each slab, so the layouts stay; it reads its operands by ldmatrix.

#include "Lowerings.h"
#include "Operands.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// The side of one of ldmatrix's matrices, and the length of an mma's sums.
constexpr int64_t kSide = 8;
constexpr int64_t kDepth = 16;

namespace {

/// Reads a shared matrix in squares of 16 by 16, each of which is four words.
class Squares {
public:
  /// `first` is where the warp's part starts along the free dimension. The
  /// words go along that dimension first, unless `isAlongSum`.
  Squares(Value matrix, StringAttr summed, Integer first, bool isAlongSum,
          Thread &thread);

  /// `words` is 2 for half a square.
  Registers read(int64_t free, int64_t depth, int64_t words = 4) const;

private:
  Thread &thread;
  SharedType type;
  bool isTransposed;
  /// The matrix, and the line and the column that this lane points to.
  Integer start, line, column;
};

} // namespace

Squares::Squares(Value matrix, StringAttr summed, Integer first,
                 bool isAlongSum, Thread &thread)
    : thread(thread), type(cast<SharedType>(matrix.getType())),
      isTransposed(type.getInnerDim() != summed),
      start(thread.getScalar(matrix)),
      line(thread.getLane() / kSide % 2 * kSide),
      column(thread.getLane() / (2 * kSide) * kSide) {
  if (isAlongSum != isTransposed)
    std::swap(line, column);
  line = line + thread.getLane() % kSide;
  Integer &free = isTransposed ? column : line;
  free = free + first;
}

Registers Squares::read(int64_t free, int64_t depth, int64_t words) const {
  ImplicitLocOpBuilder &builder = thread.builder;
  auto [lines, columns] =
      isTransposed ? std::pair(depth, free) : std::pair(free, depth);
  // Whole eights of lines, and whole panels, leave the swizzle as it is.
  int64_t width = type.getPanelWidth();
  Integer across = column + columns % width;
  Integer offset =
      start + across / width * type.getPanelBytes() +
      swizzle(line, across % width * type.getElementBytes(),
              type.getLineBytes()) +
      (lines * type.getLineBytes() + columns / width * type.getPanelBytes());
  Value loaded = NVVM::LdMatrixOp::create(
      builder,
      LLVM::LLVMStructType::getLiteral(
          builder.getContext(), SmallVector<Type>(words, builder.getI32Type())),
      thread.getSharedPointer(offset), words,
      isTransposed ? NVVM::MMALayout::col : NVVM::MMALayout::row,
      builder.getAttr<NVVM::LdStMatrixShapeAttr>(kSide, kSide),
      NVVM::LdStMatrixEltType::B16);
  return llvm::map_to_vector(llvm::seq(words), [&](int64_t at) -> Value {
    return LLVM::ExtractValueOp::create(builder, loaded, at);
  });
}

/// The square of an operand that is in registers, laid out as an accumulator.
static Registers packSquare(MmaOp mma, int64_t slab, int64_t depth,
                            Thread &thread) {
  return llvm::map_to_vector(llvm::seq<int64_t>(4), [&](int64_t word) -> Value {
    auto get = [&](int64_t element) {
      return thread.get(mma.getLhs(), {{mma.getRowDim(), 2 * slab + word % 2},
                                       {mma.getSummedDim(),
                                        depth / 4 + word / 2 * 2 + element}});
    };
    return LLVM::BitcastOp::create(thread.builder, thread.builder.getI32Type(),
                                   thread.pack({get(0), get(1)}));
  });
}

void tile::lowerByWarps(MmaOp mma, Thread &thread) {
  StringAttr rows = mma.getRowDim(), columns = mma.getColumnDim(),
             summed = mma.getSummedDim();
  LayoutAttr layout = getLayout(mma.getType());
  ArrayRef<Digit> rowDigits = layout.lookup(rows).getDigits();
  int64_t eights = getTileSize(mma.getType(), columns) / kSide;
  auto type = cast<FloatType>(
      cast<SharedType>(mma.getRhs().getType()).getElementType());
  Squares rhs(mma.getRhs(), summed, thread.i32(0), /*isAlongSum=*/true, thread);
  std::optional<Squares> lhs;
  if (isa<SharedType>(mma.getLhs().getType()))
    lhs.emplace(mma.getLhs(), summed,
                thread.getPosition(rowDigits, thread.getWarp() * kWarpSize),
                /*isAlongSum=*/false, thread);

  Registers sums = thread.get(mma.getAccumulator());
  for (int64_t depth = 0; depth < getTileSize(mma.getRhs().getType(), summed);
       depth += kDepth) {
    SmallVector<Registers> slabs;
    for (int64_t slab : llvm::seq(countRegisters(rowDigits) / 2))
      slabs.push_back(
          lhs ? lhs->read(getPosition(rowDigits, 0, 2 * slab), depth)
              : packSquare(mma, slab, depth, thread));
    Registers square;
    for (int64_t eight : llvm::seq(eights)) {
      if (eight % 2 == 0)
        square = rhs.read(eight * kSide, depth, eight + 1 < eights ? 4 : 2);
      for (int64_t slab : llvm::seq(std::ssize(slabs)))
        addProduct(sums, layout, {rows, 2 * slab}, {columns, 2 * eight},
                   slabs[slab], ArrayRef(square).slice(eight % 2 * 2, 2), type,
                   thread.builder);
    }
  }
  thread.set(mma.getResult(), std::move(sums));
}
