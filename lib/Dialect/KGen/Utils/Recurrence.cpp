#include "KGen/Dialect/KGen/Utils/Recurrence.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/LinearForm.h"

using namespace mlir;
using namespace mlir::kgen;

std::optional<Recurrence> Recurrence::match(StatementOp statement) {
  Recurrence found;
  found.statement = statement;
  statement.getBody()->walk([&](Operation *op) {
    auto read = dyn_cast<EarlierOp>(op);
    if (read)
      found.reads.push_back(read);
    if (read || llvm::any_of(op->getOperands(),
                             [&](Value each) { return found.feeds(each); }))
      found.fed.insert_range(
          (isa<YieldOp>(op) ? op->getParentOp() : op)->getResults());
  });
  return found.reads.empty() ? std::nullopt : std::optional(std::move(found));
}

bool Recurrence::isLane(BlockArgument index) const {
  return index != getStep() && llvm::all_of(reads, [&](EarlierOp read) {
           return read.getSubscripts()[index.getArgNumber()] == index;
         });
}

std::optional<int64_t> Recurrence::getLag(EarlierOp read) {
  auto step = cast<BlockArgument>(read.getStep());
  LinearForm lag;
  lag.add(step, 1);
  lag.add(read.getSubscripts()[step.getArgNumber()], -1);
  return lag.terms.empty() ? std::optional(lag.constant) : std::nullopt;
}

StringRef Recurrence::findObstacle() const {
  Block *body = StatementOp(statement).getBody();
  for (BlockArgument index : body->getArguments())
    if (index != getStep() && !isLane(index))
      return "it reads other lines than its own";
  for (Operation &op : body->without_terminator()) {
    if (isa<ReduceOp>(op) && (feeds(op) || hasRecurrence(&op)))
      return "it reduces its own elements";
    if (isa<LoadOp>(op) && feeds(op))
      return "its own elements are subscripts";
  }
  for (EarlierOp read : reads)
    if (int64_t lag = getLag(read).value_or(0); lag < 1 || lag > kLongestLag)
      return "a lag is not a small constant";
  return {};
}

int64_t Recurrence::getOrder() const {
  int64_t order = 0;
  for (EarlierOp read : reads)
    order = std::max(order, getLag(read).value_or(0));
  return order;
}

bool Recurrence::isLinear(Operation &op) const {
  Type stored = StatementOp(statement).getType().getElementType();
  Type type = op.getResult(0).getType();
  auto isFed = [&](unsigned number) { return feeds(op.getOperand(number)); };
  if (type.isInteger(1) || type.isFloat() != stored.isFloat())
    return false;
  // Integers that wrap stay linear in the bits that are stored.
  if (isa<ConvertOp>(op))
    return type.isInteger() &&
           type.getIntOrFloatBitWidth() >= stored.getIntOrFloatBitWidth();
  if (isa<arith::MulFOp, arith::MulIOp>(op))
    return !isFed(0) || !isFed(1);
  if (isa<arith::DivFOp>(op))
    return !isFed(1);
  return isa<EarlierOp, arith::AddFOp, arith::AddIOp, arith::SubFOp,
             arith::SubIOp, arith::NegFOp, arith::SelectOp>(op);
}

bool Recurrence::isLinear() const {
  return llvm::all_of(
      StatementOp(statement).getBody()->without_terminator(),
      [&](Operation &op) { return !feeds(op) || isLinear(op); });
}

bool mlir::kgen::needsPlainLoops(StatementOp statement) {
  std::optional<Recurrence> recurrence = Recurrence::match(statement);
  return recurrence && !recurrence->isScan();
}

bool mlir::kgen::isRecurrent(Operation *op) {
  std::optional<Recurrence> recurrence =
      Recurrence::match(op->getParentOfType<StatementOp>());
  return recurrence && (recurrence->feeds(*op) || hasRecurrence(op));
}
