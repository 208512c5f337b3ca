// Reading a raw operand from swizzled shared memory. The eight rows that a warp
// reads at once lie in different banks.

#include "KGen/Conversion/Bits.h"
#include "Lowerings.h"
#include "Operands.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include <numeric>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

void tile::lower(FetchOp fetch, Thread &thread) {
  ImplicitLocOpBuilder &builder = thread.builder;
  SharedType type = fetch.getMatrix().getType();
  LayoutAttr layout = getLayout(fetch.getType());
  StringAttr outer = type.getOuterDim(), inner = type.getInnerDim();
  ArrayRef<Digit> lines = layout.lookup(outer).getDigits();
  ArrayRef<Digit> columns = layout.lookup(inner).getDigits();
  int64_t bytes = type.getElementBytes();
  int64_t lineBytes = type.getLineBytes();
  int64_t width = std::gcd(countConsecutive(columns), kPieceBytes / bytes);
  Type element = type.getElementType();
  auto vectorType =
      VectorType::get(width, bytes == 1 ? builder.getI8Type() : element);

  // The swizzle moves only pieces, and repeats, so most addresses are a
  // constant away from one of a few.
  Integer ownLine = thread.getPosition(lines);
  Integer ownByte = thread.getPosition(columns) * bytes;
  Registers elements(layout.countRegisters());
  for (int64_t row : llvm::seq(countRegisters(lines))) {
    int64_t line = getPosition(lines, 0, row);
    int64_t inCycle = line % SharedType::kSwizzleLines;
    for (int64_t first = 0; first < countRegisters(columns); first += width) {
      int64_t byte = getPosition(columns, 0, first) * bytes;
      int64_t inPiece = byte % kPieceBytes;
      Integer across = ownByte + (byte % lineBytes - inPiece);
      Integer offset =
          across / lineBytes * type.getPanelBytes() +
          swizzle(ownLine + inCycle, across % lineBytes, lineBytes);
      int64_t distance = byte / lineBytes * type.getPanelBytes() +
                         (line - inCycle) * lineBytes + inPiece;
      Value vector = LLVM::LoadOp::create(
          builder, vectorType,
          thread.getSharedPointer(thread.getScalar(fetch.getMatrix()) + offset +
                                  distance),
          width * bytes);
      for (int64_t lane : llvm::seq(width))
        elements[joinRegister(layout, {{outer, row}, {inner, first + lane}})] =
            fromBits(builder, vector::ExtractOp::create(builder, vector, lane),
                     element);
    }
  }
  thread.set(fetch, std::move(elements));
}
