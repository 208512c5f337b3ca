// Replaces each sum that the accelerator can do by a launch of one product.

#include "Emitter.h"
#include "KGen/Conversion/Names.h"
#include "KGen/Dialect/Accel/Transforms/Passes.h"
#include "KGen/Dialect/KGen/IR/ElementTypes.h"
#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/StaticRanges.h"
#include "KGen/Dialect/KGen/Utils/Remarks.h"
#include "KGen/Dialect/KGen/Utils/StatementBuilder.h"
#include "Product.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::kgen::accel {
#define GEN_PASS_DEF_FORMPRODUCTSPASS
#include "KGen/Dialect/Accel/Transforms/Passes.h.inc"
} // namespace mlir::kgen::accel

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::accel;

namespace {
class Offload {
public:
  /// `number` counts the products of one statement, from 1.
  Offload(const Product &product, const Mapping &mapping, StringRef kernelName,
          int number)
      : product(product), mapping(mapping), statement(product.getStatement()),
        kernelName(kernelName), number(number), emit(statement) {
    emit.setLoc(product.sum->getLoc());
  }

  void run();

private:
  Type getType(Role role) {
    return getStorageType(
        mapping.contractions.front().matrix->operands[role].type,
        emit.getContext());
  }

  /// Remarks find their statements by name, so no two may share one.
  std::string namePart(StringRef part) {
    return (statement.getName() + "." + part +
            (number > 1 ? Twine(number) : ""))
        .str();
  }

  Value getTensor(Role role);
  void createKernel(ArrayRef<Value> operands, Value a, Value b);

  const Product &product;
  const Mapping &mapping;
  StatementOp statement;
  StringRef kernelName;
  int number;
  Emitter emit;
};
} // namespace

static IndexRange getIndexRange(Value index) {
  return getIndexRanges(
      index.getParentBlock()
          ->getParentOp())[cast<BlockArgument>(index).getArgNumber()];
}

static StringRef explainPreparing(const Factor &factor) {
  if (factor.read)
    return "the intrinsic takes this factor in another type";
  return factor.value.getDefiningOp<mlir::kgen::LoadOp>()
             ? "this factor's subscripts are not linear, or leave its tensor"
             : "this factor is computed";
}

/// The tensor that an operand is a view of, which the host may have to write.
Value Offload::getTensor(Role role) {
  const auto &[factor, indices, isConverted] = mapping.operands[role];
  if (!indices && !isConverted)
    return factor->read->tensor;
  std::string name = namePart(role == A ? "a" : "b");
  remarkRefusal(factor->value.getLoc(), name, "direct DMA",
                explainPreparing(*factor));
  StatementBuilder builder(statement);
  if (isConverted)
    return builder.copy(name, factor->read->tensor, getType(role));
  return builder.define(
      name, llvm::map_to_vector(*indices, getIndexRange), [&](ValueRange own) {
        IRMapping clones;
        clones.map(*indices, own);
        for (Operation *op : factor->slice.ops)
          builder.clone(*op, clones);
        return builder.convert(clones.lookup(factor->value), getType(role));
      });
}

/// `operands` are those of the launch, the result's memory last.
void Offload::createKernel(ArrayRef<Value> operands, Value a, Value b) {
  OpBuilder::InsertionGuard guard(emit);
  emit.setInsertionPointToEnd(statement->getParentOp()->getBlock());
  auto kernel =
      KernelOp::create(emit, kernelName, emit.getAttr<GridAttr>(1, 1, 1, 0));
  Block *body = emit.createBlock(&kernel.getBodyRegion());
  IRMapping arguments;
  for (Value tensor : operands)
    arguments.map(tensor,
                  body->addArgument(getKernelArgumentType(tensor.getType()),
                                    tensor.getLoc()));

  describe(arguments.lookup(b), "b");
  describe(arguments.lookup(a), "a");
  describe(body->getArguments().back(), "c");
  if (mapping.addend)
    describe(arguments.lookup(mapping.addend), "addend");

  auto toAttr = [&](const View &view) {
    return emit.getAttr<StridedLayoutAttr>(view.offset, view.strides);
  };
  std::string name =
      mapping.isWholeStatement ? statement.getName().str() : namePart("sum");
  for (const Contraction &contraction : mapping.contractions)
    ProductOp::create(
        emit, name, contraction.matrix->name, contraction.ranges,
        contraction.sums, arguments.lookup(a), toAttr(contraction.views[A]),
        arguments.lookup(b), toAttr(contraction.views[B]),
        body->getArguments().back(), toAttr(contraction.views[C]),
        arguments.lookupOrNull(mapping.addend),
        contraction.addend ? toAttr(*contraction.addend) : nullptr);
}

void Offload::run() {
  Value a = getTensor(A), b = getTensor(B);
  SetVector<Value> operands;
  operands.insert_range(ArrayRef{a, b});
  if (mapping.addend)
    operands.insert(mapping.addend);

  RankedTensorType type =
      mapping.isWholeStatement
          ? statement.getType()
          : RankedTensorType::get(llvm::map_to_vector(product.free, getRange),
                                  getType(C));
  auto sizes = llvm::map_to_vector(
      type.getShape(), [&](int64_t size) { return emit.constant(size); });
  Value memory = AllocOp::create(emit, type, sizes);
  Value result = LaunchOp::create(emit, TypeRange{type}, kernelName,
                                  operands.getArrayRef(), memory)
                     .getResult(0);
  operands.insert(memory);
  createKernel(operands.getArrayRef(), a, b);

  IRRewriter rewriter(emit.getContext());
  if (mapping.isWholeStatement)
    return rewriter.replaceOp(statement, result);
  ReduceOp sum = product.sum;
  emit.setInsertionPoint(sum);
  Value element =
      mlir::kgen::LoadOp::create(emit, getType(C), result, product.free);
  rewriter.replaceOp(sum, emit.createOrFold<ConvertOp>(sum.getType(), element));
}

static llvm::Expected<Mapping> tryToMap(const Product &product,
                                        const Accelerator &target) {
  if (std::string obstacle = product.findObstacle(); !obstacle.empty())
    return llvm::createStringError(obstacle);
  return Mapping::choose(product, target);
}

namespace {
struct FormProductsPass : accel::impl::FormProductsPassBase<FormProductsPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Accelerator> loaded = loadTarget(module, target);
    if (failed(loaded) || failed(checkRangesAreStatic(module)))
      return signalPassFailure();

    // A sum comes after those that it needs, which are reads by its turn.
    SmallVector<ReduceOp> sums;
    module.walk([&](ReduceOp sum) { sums.push_back(sum); });
    size_t count = llvm::range_size(module.getOps<KernelOp>());
    llvm::StringMap<int> numbers;
    for (ReduceOp sum : sums) {
      std::optional<Product> product = Product::match(sum);
      if (!product)
        continue;
      if (llvm::Expected<Mapping> mapping = tryToMap(*product, *loaded))
        Offload(*product, *mapping, (kProductPrefix + Twine(count++)).str(),
                ++numbers[product->getStatement().getName()])
            .run();
      else
        remarkRefusal(sum.getLoc(), product->getStatement().getName(),
                      "accelerator", llvm::toString(mapping.takeError()));
    }
    (void)applyPatternsGreedily(module, FrozenRewritePatternSet());
  }
};
} // namespace
