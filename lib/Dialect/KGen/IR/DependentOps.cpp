#include "KGen/Dialect/KGen/IR/DependentOps.h"

#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::kgen;
using arith::AtomicRMWKind;

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/DependentOps.cpp.inc"

ScatterOp mlir::kgen::getScatter(StatementOp statement) {
  for (Operation *user : statement->getUsers())
    if (auto scatter = dyn_cast<ScatterOp>(user);
        scatter && scatter.getSource() == statement.getResult())
      return scatter;
  return nullptr;
}

bool mlir::kgen::hasRecurrence(Operation *op) {
  return op->walk([](EarlierOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

bool mlir::kgen::hasDependentElements(OperatorOp op) {
  return !op.getOps<ScatterOp>().empty() || hasRecurrence(op);
}

LogicalResult SendOp::verify() {
  auto statement = dyn_cast<StatementOp>((*this)->getParentOp());
  if (!statement || !getScatter(statement) || !getResult().hasOneUse() ||
      *getResult().user_begin() != &statement.getBody()->back())
    return emitOpError("must be what a scatter's statement yields");
  return success();
}

StatementOp ScatterOp::getStatement() {
  return getSource().getDefiningOp<StatementOp>();
}

SendOp ScatterOp::getSend() {
  return getStatement().getBody()->back().getOperand(0).getDefiningOp<SendOp>();
}

static bool canScatter(AtomicRMWKind kind, Type sent, Type stored) {
  switch (kind) {
  case AtomicRMWKind::assign:
    return sent == stored;
  case AtomicRMWKind::mins:
    return sent == stored && sent.isSignlessInteger(32);
  case AtomicRMWKind::addf:
    return (sent.isF32() || sent.isF64()) && stored.isFloat();
  case AtomicRMWKind::addi:
    return sent.isSignlessInteger(64) && stored.isInteger();
  default:
    return false;
  }
}

static LogicalResult verifyBase(ScatterOp scatter) {
  Operation *base = scatter.getBase().getDefiningOp();
  if (!isa_and_present<AllocOp, InputOp, LaunchOp, StatementOp>(base))
    return scatter.emitOpError("needs an input, a statement or new memory as "
                               "its base");
  for (Operation *user : scatter.getBase().getUsers()) {
    Operation *place = scatter->getBlock()->findAncestorOpInBlock(*user);
    if (user != scatter &&
        (!place || !isa<StatementOp, ArgSortOp, LaunchOp>(place) ||
         place == scatter.getStatement() || !place->isBeforeInBlock(scatter)))
      return scatter.emitOpError("overwrites its base, which is still needed")
                 .attachNote(user->getLoc())
             << "here";
  }
  auto input = dyn_cast<InputOp>(base);
  if (input && llvm::none_of(scatter->getUsers(), [&](Operation *user) {
        auto output = dyn_cast<OutputOp>(user);
        return output && output.getName() == input.getName();
      }))
    return scatter.emitOpError() << "changes the input '" << input.getName()
                                 << "', and so must be the output of that name";
  return success();
}

LogicalResult ScatterOp::verify() {
  if (!getStatement() || !getSource().hasOneUse() || !getSend() ||
      hasRecurrence(getStatement()))
    return emitOpError("needs a statement of its own that yields a kgen.send, "
                       "and is no recurrence");
  int64_t rank = getType().getRank();
  if (rank == 0 || std::ssize(getSend().getSubscripts()) != rank)
    return emitOpError() << "sends to " << getSend().getSubscripts().size()
                         << " subscripts, but needs one or more, and its base "
                            "has rank "
                         << rank;
  if (!canScatter(getKind(), getSend().getType(), getType().getElementType()))
    return emitOpError() << "cannot '" << stringifyAtomicRMWKind(getKind())
                         << "' " << getSend().getType() << " into "
                         << getType().getElementType();
  return verifyBase(*this);
}

LogicalResult EarlierOp::verify() {
  auto statement = (*this)->getParentOfType<StatementOp>();
  if (!statement ||
      !llvm::is_contained(statement.getBody()->getArguments(), getStep()))
    return emitOpError("must step along an index of the statement around it");
  if (std::ssize(getSubscripts()) != statement.getType().getRank() ||
      getType() != statement.getType().getElementType())
    return emitOpError() << "must read an element of " << statement.getType();
  WalkResult others = statement.walk([&](EarlierOp other) {
    return WalkResult(success(other.getStep() == getStep()));
  });
  if (others.wasInterrupted())
    return emitOpError("steps along another index than the statement's others");
  return success();
}

LogicalResult ArgSortOp::verify() {
  if (llvm::any_of(getOperandTypes(), [&](Type type) {
        return cast<ShapedType>(type).getShape() != getType().getShape();
      }))
    return emitOpError("needs operands of its result's shape");
  return success();
}
