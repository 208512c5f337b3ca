#include "OperandKernel.h"

#include "Blocking.h"
#include "KGen/Dialect/KGen/Transforms/Repacking.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "Reindexer.h"
#include "mlir/Analysis/SliceAnalysis.h"

using namespace mlir;
using namespace mlir::kgen;

OperandKernel::OperandKernel(KernelOp user, LaunchOp launch, const Twine &name,
                             Type stored)
    : user(user), launch(launch), stored(stored) {
  OpBuilder after(user.getContext());
  after.setInsertionPointAfter(user);
  kernel = KernelOp::create(after, user.getLoc(), name.str(), GridAttr());
}

/// The dimensions of an operand in the order of the memory that it comes from,
/// but ending in `row`, or in one that TMA can take for a row.
static Dims orderDims(Value operand, StringAttr row,
                      const KernelBuilder &builder) {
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
  auto longEnough = llvm::find_if(llvm::reverse(dims), [&](StringAttr dim) {
    return builder.getIota(dim).getType().getDimSize(0) >= kLeastRow;
  });
  if (row || longEnough != dims.rend())
    moveToEnd(row ? row : *longEnough);
  return dims;
}

Value OperandKernel::compute(Value operand, StringAttr rowDim) {
  KernelBuilder original(user);
  Dims dims = orderDims(operand, rowDim, original);
  arguments = launch.getArguments();
  IRMapping copies;
  user.getBodyRegion().cloneInto(&kernel.getBodyRegion(), copies);
  IotaOp row = KernelBuilder(kernel).getIota(dims.back());
  int64_t length = row.getExpectedSize();
  int64_t padded = row.getSize() ? length : padRow(length, stored);
  Value value = copies.lookup(operand);
  if (padded != length) {
    KernelBuilder end(kernel);
    value = end.mask(value, {}, row.getResult(),
                     end.getConstant(getElementTypeOrSelf(value), 0));
    maskEnds(row, /*overhangs=*/true);
  }

  Reindexer reindexer(kernel);
  kernel.getBody()->eraseArguments(arguments.size(), launch.getNumResults());
  for (StringAttr dim : dims) {
    read.push_back(original.getIota(dim));
    auto iota = copies.lookup(read.back()).getDefiningOp<IotaOp>();
    if (iota == row && padded != length) {
      Value longer = reindexer.getBuilder().addDim(
          dim, original.getI64IntegerAttr(padded), padded);
      reindexer.substitute(iota, longer);
      reindexer.reduceAlong(dim, longer);
    } else {
      reindexer.keep(iota);
    }
    written.push_back(reindexer.get(iota));
  }
  for (IotaOp iota : reindexer.getOld().getOps<IotaOp>())
    if (!llvm::is_contained(dims, iota.getDim()))
      reindexer.keep(iota);
  return reindexer.get(value);
}

Value OperandKernel::copySource(ReadOp original) {
  read = original.getSubscripts();
  arguments = {launch.getOperand(
      cast<BlockArgument>(Value(original.getSource())).getArgNumber())};
  Block &body = kernel.getBodyRegion().emplaceBlock();
  Value source =
      body.addArgument(original.getSource().getType(), original.getLoc());
  KernelBuilder builder(kernel);
  ValueRange sizes = getTensorSizes(arguments.front());
  for (auto [position, size] : llvm::enumerate(sizes)) {
    OpFoldResult extent;
    if (std::optional<int64_t> length = getConstantIntValue(size)) {
      extent = builder.getI64IntegerAttr(
          position + 1 == sizes.size() ? padRow(*length, stored) : *length);
    } else {
      arguments.push_back(size);
      extent = body.addArgument(size.getType(), size.getLoc());
    }
    written.push_back(builder.addDim("d" + std::to_string(position), extent,
                                     getExpectedSize(size)));
  }
  return builder.read(source, written);
}

Value OperandKernel::finish(ArrayRef<Value> planes, KernelBuilder &reader) {
  ImplicitLocOpBuilder host(launch.getLoc(), launch);
  SmallVector<int64_t> shape;
  SmallVector<Value> sizes;
  if (planes.size() > 1) {
    shape.push_back(std::ssize(planes));
    sizes.push_back(Integer(host, shape.back()));
    read.insert(read.begin(), Integer(reader, 0));
  }
  for (Value each : written) {
    auto iota = each.getDefiningOp<IotaOp>();
    shape.push_back(iota.getType().getDimSize(0));
    auto dynamic = dyn_cast_or_null<BlockArgument>(Value(iota.getSize()));
    sizes.push_back(dynamic ? arguments[dynamic.getArgNumber()]
                            : Value(Integer(host, shape.back())));
  }
  Value memory =
      AllocOp::create(host, RankedTensorType::get(shape, stored), sizes);
  Value destination = kernel.getBody()->addArgument(
      getKernelArgumentType(memory.getType()), kernel.getLoc());

  KernelBuilder builder(kernel);
  for (auto [number, plane] : llvm::enumerate(planes)) {
    SmallVector<Value> subscripts = written;
    if (planes.size() > 1)
      subscripts.insert(subscripts.begin(),
                        Integer(builder, static_cast<int64_t>(number)));
    WriteOp::create(builder, builder.convert(plane, stored), destination,
                    subscripts);
  }
  auto earlier = LaunchOp::create(host, memory.getType(), kernel.getSymName(),
                                  arguments, memory);
  eraseUnusedArguments(kernel, earlier);
  return reader.read(addArgument(user, launch, earlier.getResult(0)), read);
}
