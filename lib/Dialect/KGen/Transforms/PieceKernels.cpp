#include "PieceKernels.h"

#include "Blocking.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "Reindexer.h"
#include "mlir/Analysis/SliceAnalysis.h"

using namespace mlir;
using namespace mlir::kgen;
using arith::CmpIPredicate;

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
  return ConvertOp::create(builder, builder.getBF16Type(), toFloat(piece));
}

/// Rows are padded with zeros to whole vectors for TMA, and long ones to whole
/// cache lines.
static int64_t padRow(int64_t length) {
  if (ShapedType::isDynamic(length))
    return length;
  return static_cast<int64_t>(llvm::alignTo(length, length < 256 ? 8 : 64));
}

/// Gives a kernel, whose launch has no destination yet, the writes of `value`.
static Value addWrites(KernelOp kernel, ValueRange arguments, Value value,
                       ArrayRef<Value> iotas, int64_t count,
                       ImplicitLocOpBuilder &host) {
  KernelBuilder builder(kernel);
  SmallVector<int64_t> shape{count};
  SmallVector<Value> sizes{Integer(host, count)};
  for (Value each : iotas) {
    auto iota = each.getDefiningOp<IotaOp>();
    shape.push_back(iota.getType().getDimSize(0));
    auto dynamic = dyn_cast_or_null<BlockArgument>(Value(iota.getSize()));
    sizes.push_back(dynamic ? arguments[dynamic.getArgNumber()]
                            : Value(Integer(host, shape.back())));
  }
  Value memory = AllocOp::create(
      host, RankedTensorType::get(shape, builder.getBF16Type()), sizes);
  Value destination = kernel.getBody()->addArgument(
      getKernelArgumentType(memory.getType()), kernel.getLoc());

  value = builder.convert(value, builder.getF32Type());
  for (int64_t number : llvm::seq(count)) {
    SmallVector<Value> subscripts{Integer(builder, number)};
    llvm::append_range(subscripts, iotas);
    Value piece = builder.map(value, builder.getBF16Type(),
                              [&](ImplicitLocOpBuilder &nested, ValueRange x) {
                                return buildPiece(nested, x[0], number, count);
                              });
    WriteOp::create(builder, piece, destination, subscripts);
  }
  auto launch = LaunchOp::create(host, memory.getType(), kernel.getSymName(),
                                 arguments, memory);
  eraseUnusedArguments(kernel, launch);
  return launch.getResult(0);
}

/// Splits all of a tensor, which is then read at the same subscripts.
static Pieces splitSource(KernelOp splitter, LaunchOp launch, ReadOp read,
                          int64_t count) {
  ImplicitLocOpBuilder host(launch.getLoc(), launch);
  Value tensor = launch.getOperand(
      cast<BlockArgument>(Value(read.getSource())).getArgNumber());
  Block &body = splitter.getBodyRegion().emplaceBlock();
  Value source = body.addArgument(read.getSource().getType(), read.getLoc());
  KernelBuilder builder(splitter);
  SmallVector<Value> arguments{tensor}, iotas;
  ValueRange sizes = getTensorSizes(tensor);
  for (auto [position, size] : llvm::enumerate(sizes)) {
    OpFoldResult extent;
    if (std::optional<int64_t> length = getConstantIntValue(size)) {
      extent = builder.getI64IntegerAttr(
          position + 1 == sizes.size() ? padRow(*length) : *length);
    } else {
      arguments.push_back(size);
      extent = body.addArgument(size.getType(), size.getLoc());
    }
    iotas.push_back(builder.addDim("d" + std::to_string(position), extent,
                                   getExpectedSize(size)));
  }
  return {addWrites(splitter, arguments, builder.read(source, iotas), iotas,
                    count, host),
          read.getSubscripts()};
}

/// The dimensions of an operand in the order of the memory that it comes from,
/// but ending in one that TMA can take for a row.
static Dims orderDims(Value operand, const KernelBuilder &builder) {
  constexpr int64_t kLeastRow = 16;
  SetVector<Operation *> slice;
  BackwardSliceOptions options;
  options.omitBlockArguments = options.inclusive = true;
  (void)getBackwardSlice(operand, &slice, options);
  ReadOp largest;
  for (Operation *op : slice)
    if (auto read = dyn_cast<ReadOp>(op))
      if (!largest || getDims(read).size() > getDims(largest).size())
        largest = read;

  Dims dims(getDims(operand));
  auto moveToEnd = [&](StringAttr dim) {
    if (auto *found = llvm::find(dims, dim); found != dims.end())
      std::rotate(found, found + 1, dims.end());
  };
  for (Value subscript : largest ? largest.getSubscripts() : ValueRange())
    llvm::for_each(getDims(subscript), moveToEnd);
  auto row = llvm::find_if(llvm::reverse(dims), [&](StringAttr dim) {
    return builder.getIota(dim).getType().getDimSize(0) >= kLeastRow;
  });
  if (row != dims.rend())
    moveToEnd(*row);
  return dims;
}

/// Computes an operand, in a copy of its kernel, and splits that.
static Pieces splitValue(KernelOp splitter, KernelOp kernel, LaunchOp launch,
                         Value operand, int64_t count) {
  KernelBuilder original(kernel);
  Dims dims = orderDims(operand, original);
  IRMapping copies;
  kernel.getBodyRegion().cloneInto(&splitter.getBodyRegion(), copies);
  IotaOp row = KernelBuilder(splitter).getIota(dims.back());
  int64_t length = row.getType().getDimSize(0), padded = padRow(length);
  Value value = copies.lookup(operand);
  if (padded != length) {
    KernelBuilder end(splitter);
    value = end.mask(value, {}, row.getResult(),
                     end.getConstant(end.getF32Type(), 0));
    maskEnds(row, /*overhangs=*/true);
  }

  Reindexer reindexer(splitter);
  KernelBuilder &builder = reindexer.getBuilder();
  splitter.getBody()->eraseArguments(launch.getArguments().size(),
                                     launch.getNumResults());
  Pieces pieces;
  SmallVector<Value> iotas;
  for (StringAttr dim : dims) {
    pieces.subscripts.push_back(original.getIota(dim));
    auto iota = copies.lookup(pieces.subscripts.back()).getDefiningOp<IotaOp>();
    if (iota == row && padded != length) {
      Value longer =
          builder.addDim(dim, builder.getI64IntegerAttr(padded), padded);
      reindexer.substitute(iota, longer);
      reindexer.reduceAlong(dim, longer);
    } else {
      reindexer.keep(iota);
    }
    iotas.push_back(reindexer.get(iota));
  }
  for (IotaOp iota : reindexer.getOld().getOps<IotaOp>())
    if (!llvm::is_contained(dims, iota.getDim()))
      reindexer.keep(iota);
  ImplicitLocOpBuilder host(launch.getLoc(), launch);
  pieces.tensor = addWrites(splitter, launch.getArguments(),
                            reindexer.get(value), iotas, count, host);
  return pieces;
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

Pieces mlir::kgen::writePieces(KernelOp kernel, LaunchOp launch, Value operand,
                               int64_t count, StringRef name) {
  OpBuilder after(kernel.getContext());
  after.setInsertionPointAfter(kernel);
  auto splitter = KernelOp::create(after, kernel.getLoc(), name, GridAttr());
  ReadOp read = findRepeatingRead(operand, KernelBuilder(kernel), launch);
  if (!read)
    return splitValue(splitter, kernel, launch, operand, count);
  Pieces pieces = splitSource(splitter, launch, read, count);
  if (auto mask = operand.getDefiningOp<MaskOp>())
    pieces.along = mask.getAlong();
  return pieces;
}
