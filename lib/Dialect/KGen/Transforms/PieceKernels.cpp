#include "PieceKernels.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "OperandKernel.h"

using namespace mlir;
using namespace mlir::kgen;

/// Pieces are cut off, not rounded, so none overflows and all have one sign.
///
/// A later piece may be zero, and must not meet an infinity. So what is not
/// finite goes in the last piece, which only ever meets a first one. And a
/// first piece keeps the sign of its number, and is zero only if that is.
static Value buildPiece(ImplicitLocOpBuilder &builder, Value x, int64_t number,
                        int64_t count) {
  constexpr int64_t kLeast = 1 << 16, kInfinity = 0x7f800000;
  auto toBits = [&](Value value) {
    return Integer(builder, arith::BitcastOp::create(
                                builder, builder.getI32Type(), value));
  };
  auto toFloat = [&](Value bits) -> Value {
    return arith::BitcastOp::create(builder, x.getType(), bits);
  };
  Integer bits = toBits(x), size = bits & INT32_MAX, sign = bits ^ size;
  Integer isFinite = size < kInfinity;
  Integer first = size.equals(0).select(size, (size & -kLeast).max(kLeast));
  Integer piece = isFinite.select(first, kLeast) | sign;

  Value rest = x;
  for (int64_t each = 0; each < number; ++each) {
    rest = arith::MulFOp::create(
        builder, arith::SubFOp::create(builder, rest, toFloat(piece)),
        arith::ConstantOp::create(
            builder, builder.getF32FloatAttr(1 << kPieceScaleBits)));
    piece = toBits(rest) & -kLeast;
  }
  if (number > 0)
    piece = isFinite.select(piece, number + 1 == count ? bits : bits.like(0));
  return toFloat(piece);
}

/// The read that is all of an operand, if it takes some elements many times, as
/// a window does.
static ReadOp findRepeatingRead(Value operand, const KernelBuilder &builder,
                                LaunchOp launch) {
  if (auto mask = operand.getDefiningOp<MaskOp>();
      mask && mask.getConditions().empty())
    operand = mask.getValue();
  if (MappedOp mapped = getMappedOp(operand); mapped.is<ConvertOp>())
    operand = mapped.operands.front();
  auto read = operand.getDefiningOp<ReadOp>();
  if (!read || read.getSubscripts().empty())
    return {};
  double elements = 1;
  for (StringAttr dim : getDims(read))
    elements *= static_cast<double>(builder.getIota(dim).getExpectedSize());
  Value tensor = launch.getOperand(
      cast<BlockArgument>(Value(read.getSource())).getArgNumber());
  return getExpectedCount(getTensorSizes(tensor)) < elements ? read : nullptr;
}

Value mlir::kgen::storePieces(KernelOp kernel, LaunchOp launch, Value operand,
                              int64_t count, const Twine &name) {
  KernelBuilder reader(kernel);
  reader.setInsertionPointAfterValue(operand);
  Type piece = reader.getBF16Type(), f32 = reader.getF32Type();
  OperandKernel earlier(kernel, launch, name, piece);
  ReadOp repeating = findRepeatingRead(operand, reader, launch);
  Value value =
      repeating ? earlier.copySource(repeating) : earlier.compute(operand);

  KernelBuilder builder(earlier.getKernel());
  value = builder.convert(value, f32);
  SmallVector<Value> pieces;
  for (int64_t number : llvm::seq(count))
    pieces.push_back(builder.map(
        value, f32, [&](ImplicitLocOpBuilder &nested, ValueRange x) {
          return buildPiece(nested, x[0], number, count);
        }));
  Value first = earlier.finish(pieces, reader);
  auto mask = operand.getDefiningOp<MaskOp>();
  return repeating && mask ? reader.mask(first, {}, mask.getAlong(),
                                         reader.getConstant(piece, 0))
                           : first;
}
