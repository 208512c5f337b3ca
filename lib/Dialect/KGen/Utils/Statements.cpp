#include "KGen/Dialect/KGen/Utils/Statements.h"

#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::kgen;

static int64_t evaluate(Value size, DenseMap<Value, int64_t> &known) {
  if (auto found = known.find(size); found != known.end())
    return found->second;
  Operation *op = size.getDefiningOp();
  if (auto axis = dyn_cast<AxisOp>(op))
    return axis.getSize();
  if (auto open = dyn_cast<OpenSizeOp>(op))
    return evaluate(open.getHint(), known);
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return Attribute(
        IntegerAttr::get(size.getType(), evaluate(operand, known)));
  });
  SmallVector<OpFoldResult> folded;
  if (failed(op->fold(operands, folded)) || folded.empty())
    return known[size] = 1;
  auto forwarded = dyn_cast<Value>(folded.front());
  int64_t value = forwarded ? evaluate(forwarded, known)
                            : *getConstantIntValue(folded.front());
  return known[size] = value;
}

int64_t mlir::kgen::getExpectedSize(Value size) {
  DenseMap<Value, int64_t> known;
  return std::max<int64_t>(evaluate(size, known), 0);
}

double mlir::kgen::getExpectedCount(ValueRange sizes) {
  double count = 1;
  for (Value size : sizes)
    count *= static_cast<double>(getExpectedSize(size));
  return count;
}

ReduceOp mlir::kgen::getReduction(StatementOp statement) {
  auto reductions = statement.getOps<ReduceOp>();
  return reductions.empty() ? ReduceOp() : *reductions.begin();
}

Value mlir::kgen::getIndexSize(Value value) {
  auto index = dyn_cast<BlockArgument>(value);
  // The sizes are the only operands of a statement and of a reduction.
  return index
             ? index.getOwner()->getParentOp()->getOperand(index.getArgNumber())
             : Value();
}

bool mlir::kgen::isPlainSubscript(LoadOp load, unsigned position) {
  Value size = getIndexSize(load.getSubscripts()[position]);
  return size && isEqualConstantIntOrValue(getAsOpFoldResult(size),
                                           getAsOpFoldResult(getTensorSizes(
                                               load.getSource())[position]));
}

/// What a scatter takes must reach memory too, and so counts.
bool mlir::kgen::isOutput(StatementOp statement) {
  return !llvm::all_of(statement->getUsers(), llvm::IsaPred<LoadOp>);
}
