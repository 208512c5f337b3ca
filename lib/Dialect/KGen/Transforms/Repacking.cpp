// A read gives zeros outside its source, and a write skips what is outside its
// destination. So one loop nest as large as the largest copy makes them all,
// padding included, and no subscript of the kernel changes its meaning.

#include "KGen/Dialect/KGen/Transforms/Repacking.h"

#include "KGen/Dialect/KGen/Transforms/Launches.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::kgen;

/// Long rows start on a cache line, so that a tile's line touches only one.
int64_t mlir::kgen::padRow(int64_t length, Type element) {
  constexpr int64_t kVectorBytes = 16, kLineBytes = 128, kLongRowBytes = 512;
  int64_t bytes = llvm::divideCeilSigned(element.getIntOrFloatBitWidth(), 8);
  int64_t unit = length * bytes < kLongRowBytes ? kVectorBytes : kLineBytes;
  return static_cast<int64_t>(llvm::alignTo(length, unit / bytes));
}

static AllocOp allocateCopy(ImplicitLocOpBuilder &host, Value tensor,
                            ArrayRef<int64_t> order) {
  auto type = cast<RankedTensorType>(tensor.getType());
  SmallVector<int64_t> shape = applyPermutation(type.getShape(), order);
  SmallVector<Value> sizes =
      applyPermutation(llvm::to_vector(getTensorSizes(tensor)), order);
  shape.back() = padRow(shape.back(), type.getElementType());
  sizes.back() = Integer(host, shape.back());
  return AllocOp::create(
      host, RankedTensorType::get(shape, type.getElementType()), sizes);
}

/// Adds a dimension that spans the dimension `position` of every copy.
static Value addSpanningDim(KernelBuilder &builder, KernelOp kernel,
                            LaunchOp launch, size_t position) {
  ImplicitLocOpBuilder host(launch.getLoc(), launch);
  Integer size(host, 0);
  int64_t hint = 0;
  for (Value copy : launch.getDestinations()) {
    Value own = getTensorSizes(copy)[position];
    size = size.max(own);
    hint = std::max(hint, getExpectedSize(own));
  }
  OpFoldResult extent = getAsOpFoldResult(size);
  if (isa<Value>(extent))
    extent = addArgument(kernel, launch, size);
  return builder.addDim("d" + std::to_string(position), extent, hint);
}

static void buildCopies(KernelOp kernel, LaunchOp launch,
                        ArrayRef<int64_t> order) {
  Block &body = kernel.getBodyRegion().emplaceBlock();
  for (Value tensor : launch.getOperands())
    body.addArgument(getKernelArgumentType(tensor.getType()), tensor.getLoc());
  KernelBuilder builder(kernel);
  SmallVector<Value> indices;
  for (size_t position : llvm::seq(order.size()))
    indices.push_back(addSpanningDim(builder, kernel, launch, position));
  SmallVector<Value> subscripts =
      applyPermutation(indices, invertPermutationVector(order));
  for (auto [source, copy] :
       llvm::zip(body.getArguments(),
                 body.getArguments().take_back(launch.getNumResults())))
    WriteOp::create(builder, builder.read(source, subscripts), copy, indices);
}

static void readCopy(KernelOp kernel, LaunchOp launch, int64_t input,
                     Value copy, ArrayRef<int64_t> order) {
  launch.setOperand(input, copy);
  Value argument = kernel.getBody()->getArgument(input);
  argument.setType(getKernelArgumentType(copy.getType()));
  for (ReadOp read : kernel.getOps<ReadOp>())
    if (read.getSource() == argument)
      read.getSubscriptsMutable().assign(
          applyPermutation(llvm::to_vector(read.getSubscripts()), order));
}

static FailureOr<SmallVector<int64_t>>
checkOrder(LaunchOp launch, const Repack &repack,
           function_ref<InFlightDiagnostic()> emitError) {
  SmallVector<int64_t> order = repack.order, sorted;
  DenseSet<int64_t> seen;
  for (int64_t input : repack.inputs) {
    auto type = input >= 0 && input < std::ssize(launch.getArguments())
                    ? dyn_cast<ShapedType>(launch.getOperand(input).getType())
                    : nullptr;
    if (!type || type.getRank() == 0 || !seen.insert(input).second)
      return emitError() << "names " << input << ", which is repeated or is "
                         << "not the number of a tensor that the kernel reads";
    if (order.empty())
      llvm::append_range(order, llvm::seq(type.getRank()));
    if (llvm::sort(sorted = order);
        !llvm::equal(sorted, llvm::seq(type.getRank())))
      return emitError() << "needs an order of the " << type.getRank()
                         << " dimensions of input " << input;
    if (type.isDynamicDim(order.back()))
      return emitError() << "cannot pad the rows of input " << input
                         << ", whose length is dynamic";
  }
  if (repack.inputs.empty())
    return emitError() << "needs an input";
  return order;
}

LogicalResult
mlir::kgen::repackInputs(KernelOp kernel, const Repack &repack,
                         function_ref<InFlightDiagnostic()> emitError) {
  FailureOr<LaunchOp> launch = findLaunch(kernel, emitError);
  if (failed(launch))
    return failure();
  FailureOr<SmallVector<int64_t>> order =
      checkOrder(*launch, repack, emitError);
  if (failed(order))
    return failure();
  for (int64_t input : repack.inputs)
    if (kernel.getBody()->getArgument(input).getType() !=
        getKernelArgumentType(launch->getOperand(input).getType()))
      return emitError() << "cannot copy input " << input
                         << ", some of whose dimensions are merged";
  std::string name =
      (kernel.getSymName() + "_repack_" + Twine(repack.inputs.front())).str();
  if (SymbolTable::lookupSymbolIn(kernel->getParentOp(), name))
    return emitError() << "may copy an input only once, but '" << name
                       << "' exists";

  ImplicitLocOpBuilder host(launch->getLoc(), *launch);
  SmallVector<Value> sources, copies;
  for (int64_t input : repack.inputs) {
    sources.push_back(launch->getOperand(input));
    copies.push_back(allocateCopy(host, sources.back(), *order));
  }
  auto copying = LaunchOp::create(host, TypeRange(ValueRange(copies)), name,
                                  sources, copies);
  OpBuilder after(kernel.getContext());
  after.setInsertionPointAfter(kernel);
  buildCopies(KernelOp::create(after, kernel.getLoc(), name, GridAttr()),
              copying, *order);
  for (auto [input, copy] : llvm::zip(repack.inputs, copying.getResults()))
    readCopy(kernel, *launch, input, copy, *order);
  return success();
}
