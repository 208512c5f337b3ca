// A float32 has three bfloat16 pieces, and of their nine products six are large
// enough to matter. Tensor cores truncate as they add, so each of the six is
// summed by itself and over a short block, and ordinary cores add those sums:
//
//   sum(x[k] * w[k] for k)  ->  sum(scale(pair) * sum(x[i(pair), block, k] *
//                                                     w[j(pair), block, k]
//                                                     for k)
//                                   for block for pair)

#include "KGen/Dialect/KGen/Transforms/FloatPieces.h"

#include "Blocking.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/KGen/Utils/Precision.h"
#include "PieceKernels.h"
#include "Reindexer.h"
#include "mlir/Analysis/SliceAnalysis.h"

using namespace mlir;
using namespace mlir::kgen;

/// With sums of this many terms, the error is below a plain float32 loop's.
constexpr int64_t kLongestBlock = 512;
/// One tile of the summed dimension.
constexpr int64_t kBlockUnit = 64;

static SmallVector<linalg::ContractOp> findFloatProducts(KernelOp kernel) {
  return llvm::filter_to_vector(
      kernel.getOps<linalg::ContractOp>(),
      [](linalg::ContractOp op) { return OperandTypes(op).lhs.isF32(); });
}

static bool isLong(IotaOp iota) {
  return iota.getSize() || iota.getExpectedSize() > kLongestBlock;
}

static bool isOnline(linalg::ContractOp product) {
  SetVector<Operation *> slice;
  BackwardSliceOptions options;
  options.omitBlockArguments = true;
  (void)getBackwardSlice(product.getOperation(), &slice, options);
  return llvm::any_of(slice, llvm::IsaPred<CentreOp>);
}

static StringRef findObstacle(KernelOp kernel) {
  SmallVector<linalg::ContractOp> products = findFloatProducts(kernel);
  if (products.empty())
    return "finds no contraction of float32 operands";
  if (!Reindexer::accepts(kernel))
    return "needs a kernel without scans";
  if (llvm::any_of(products, isOnline))
    return "cannot split an operand of an online sum, as attention's weights "
           "are";
  KernelBuilder builder(kernel);
  for (linalg::ContractOp product : products)
    for (StringAttr dim : getReducedDims(product))
      if (isLong(builder.getIota(dim)) && !canCutIntoBlocks(kernel, dim))
        return "cannot cut a long sum along one of the outputs' dimensions";
  return {};
}

bool mlir::kgen::canSplitFloats(KernelOp kernel) {
  return findObstacle(kernel).empty();
}

namespace {

class FloatSplitter {
public:
  FloatSplitter(KernelOp kernel, LaunchOp launch);

  void run();

private:
  Value readFirstPiece(Value operand);
  void cut(StringAttr dim);
  ReadOp findPieces(Value operand) const;
  Value readPiece(KernelBuilder &builder, Value operand, Value number,
                  ValueRange inner) const;
  void sumPairs(linalg::ContractOp product, Value pair);

  KernelOp kernel;
  LaunchOp launch;
  int64_t count;
  /// The products that matter, as numbers of pieces, the smallest first.
  SmallVector<std::array<int64_t, 2>> pairs;
  DenseMap<Value, Value> firstPieces;
  /// The arguments that hold pieces start here.
  size_t firstArgument;
  Dims blockDims;
};

} // namespace

FloatSplitter::FloatSplitter(KernelOp kernel, LaunchOp launch)
    : kernel(kernel), launch(launch),
      count(llvm::any_of(findFloatProducts(kernel), needsPieces) ? 3 : 2),
      firstArgument(launch.getArguments().size()) {
  for (int64_t order : llvm::reverse(llvm::seq(count)))
    for (int64_t left : llvm::seq(order + 1))
      pairs.push_back({left, order - left});
}

Value FloatSplitter::readFirstPiece(Value operand) {
  size_t number = firstPieces.size();
  Value &first = firstPieces[operand];
  if (!first)
    first = storePieces(kernel, launch, operand, count,
                        kernel.getSymName() + "_pieces" + Twine(number));
  return first;
}

/// Takes the length of block that pads the least, and of those the longest.
void FloatSplitter::cut(StringAttr dim) {
  IotaOp iota = KernelBuilder(kernel).getIota(dim);
  int64_t length = kLongestBlock;
  for (int64_t each = length; each >= kLongestBlock / 2; each -= kBlockUnit)
    if (llvm::alignTo(iota.getExpectedSize(), each) <
        llvm::alignTo(iota.getExpectedSize(), length))
      length = each;
  Value blocks;
  if (iota.getSize()) {
    ImplicitLocOpBuilder host(launch.getLoc(), launch);
    Integer size(host, getHostSize(host, launch, iota));
    blocks = addArgument(kernel, launch,
                         (size + (length - 1)).apply<FloorDivOp>(length));
  }
  blockDims.push_back(cutIntoBlocks(kernel, dim, length, blocks));
}

ReadOp FloatSplitter::findPieces(Value operand) const {
  if (auto mask = operand.getDefiningOp<MaskOp>())
    operand = mask.getValue();
  auto read = operand.getDefiningOp<ReadOp>();
  return read && cast<BlockArgument>(Value(read.getSource())).getArgNumber() >=
                     firstArgument
             ? read
             : nullptr;
}

Value FloatSplitter::readPiece(KernelBuilder &builder, Value operand,
                               Value number, ValueRange inner) const {
  ReadOp first = findPieces(operand);
  SmallVector<Value> subscripts = first.getSubscripts();
  subscripts.front() = number;
  Value read = builder.read(first.getSource(), subscripts);
  auto mask = operand.getDefiningOp<MaskOp>();
  if (!mask)
    return read;
  auto along = llvm::filter_to_vector(mask.getAlong(), [&](Value iota) {
    return llvm::is_contained(inner, iota);
  });
  return builder.mask(read, mask.getConditions(), along, mask.getFill());
}

/// `2^(-kPieceScaleBits * order)`.
static Value buildScale(ImplicitLocOpBuilder &builder, ValueRange numbers) {
  constexpr int64_t kBias = 127, kFractionBits = 23;
  Integer order = (Integer(builder, numbers[0]) + numbers[1]).to(32);
  return arith::BitcastOp::create(builder, builder.getF32Type(),
                                  (order * -kPieceScaleBits + kBias) *
                                      (1 << kFractionBits));
}

void FloatSplitter::sumPairs(linalg::ContractOp product, Value pair) {
  KernelBuilder builder(kernel);
  builder.setInsertionPoint(product);
  builder.setLoc(product.getLoc());
  // A table of two bits an entry, in one integer.
  auto lookUp = [&](int side) {
    int64_t table = 0;
    for (auto [position, numbers] : llvm::enumerate(pairs))
      table |= numbers[side] << 2 * position;
    return builder.map(pair, builder.getI64Type(),
                       [&](ImplicitLocOpBuilder &nested, ValueRange at) {
                         return Integer(nested, table)
                                    .apply<arith::ShRUIOp>(
                                        Integer(nested, at[0]) * 2) &
                                3;
                       });
  };
  Value left = lookUp(0), right = lookUp(1);

  // The tensor cores sum along the longest dimensions that make a block.
  auto iotas =
      llvm::map_to_vector(getReducedDims(product),
                          [&](StringAttr dim) { return builder.getIota(dim); });
  llvm::sort(iotas, [](IotaOp a, IotaOp b) {
    return std::pair(a.getExpectedSize(), a.getDim().getValue()) >
           std::pair(b.getExpectedSize(), b.getDim().getValue());
  });
  SmallVector<Value> inner, outer{pair};
  int64_t terms = 1;
  for (IotaOp iota : iotas) {
    bool fits = !llvm::is_contained(blockDims, iota.getDim()) &&
                terms * iota.getExpectedSize() <= 2 * kLongestBlock;
    terms *= fits ? iota.getExpectedSize() : 1;
    (fits ? inner : outer).push_back(iota);
  }

  Value scale = builder.map({left, right}, builder.getF32Type(), buildScale);
  Value lhs = readPiece(builder, product.getInputs()[0], left, inner);
  Value rhs = readPiece(builder, product.getInputs()[1], right, inner);
  Value scaled = builder.apply<arith::MulFOp>(
      {scale, builder.contract(lhs, rhs, inner).getResult(0)});
  Value zero = builder.getConstant(builder.getF32Type(), 0);
  product.getResult(0).replaceAllUsesWith(builder.reduceWith<arith::AddFOp>(
      builder.mask(scaled, {}, outer, zero), zero, outer));
}

void FloatSplitter::run() {
  // A product that only an operand needs leaves with it, so the last go first.
  SetVector<StringAttr> summed;
  for (SmallVector<linalg::ContractOp> left;
       !(left = findFloatProducts(kernel)).empty(); eraseDeadOps(kernel)) {
    linalg::ContractOp product = left.back();
    KernelBuilder builder(kernel);
    builder.setInsertionPoint(product);
    Value lhs = readFirstPiece(product.getInputs()[0]);
    Value rhs = readFirstPiece(product.getInputs()[1]);
    Dims dims = getReducedDims(product);
    summed.insert_range(dims);
    product->replaceAllUsesWith(builder.contract(
        lhs, rhs, llvm::map_to_vector(dims, [&](StringAttr dim) -> Value {
          return builder.getIota(dim);
        })));
  }
  for (StringAttr dim : summed)
    if (IotaOp iota = KernelBuilder(kernel).getIota(dim); iota && isLong(iota))
      cut(dim);

  KernelBuilder builder(kernel);
  Value pair = builder.addDim(
      "pair", builder.getI64IntegerAttr(std::ssize(pairs)), std::ssize(pairs));
  for (auto product : llvm::to_vector(kernel.getOps<linalg::ContractOp>()))
    if (findPieces(product.getInputs().front()))
      sumPairs(product, pair);
  eraseUnusedArguments(kernel, launch);
}

LogicalResult
mlir::kgen::splitFloats(KernelOp kernel,
                        function_ref<InFlightDiagnostic()> emitError) {
  if (StringRef obstacle = findObstacle(kernel); !obstacle.empty())
    return emitError() << obstacle;
  FailureOr<LaunchOp> launch = findLaunch(kernel, emitError);
  if (failed(launch))
    return failure();
  FloatSplitter(kernel, *launch).run();
  return success();
}
