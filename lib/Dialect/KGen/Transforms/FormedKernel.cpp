#include "FormedKernel.h"

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"

using namespace mlir;
using namespace mlir::kgen;

bool FormedKernel::evaluates(Value tensor) const {
  auto statement = tensor.getDefiningOp<StatementOp>();
  return statement && (!statement->hasAttr(kKernelAttrName) ||
                       llvm::is_contained(stored, statement));
}

SetVector<Value> FormedKernel::collectTensors() const {
  SetVector<Value> tensors;
  for (StatementOp statement : stored)
    tensors.insert(statement);
  for (size_t next = 0; next < tensors.size(); ++next)
    if (evaluates(tensors[next]))
      tensors[next].getDefiningOp()->walk(
          [&](LoadOp load) { tensors.insert(load.getSource()); });
  return tensors;
}

SmallVector<StatementOp> FormedKernel::collectStatements() const {
  SmallVector<StatementOp> statements;
  for (Value tensor : collectTensors())
    if (evaluates(tensor))
      statements.push_back(tensor.getDefiningOp<StatementOp>());
  return statements;
}

SmallVector<FormedKernel> mlir::kgen::collectKernels(OperatorOp op) {
  SmallVector<FormedKernel> kernels;
  for (StatementOp statement : op.getOps<StatementOp>()) {
    if (auto number = statement->getAttrOfType<IntegerAttr>(kKernelAttrName)) {
      kernels.resize(std::max<size_t>(kernels.size(), number.getInt() + 1));
      kernels[number.getInt()].stored.push_back(statement);
    }
  }
  return kernels;
}

void mlir::kgen::numberKernels(ArrayRef<FormedKernel> kernels) {
  int64_t number = 0;
  for (const FormedKernel &kernel : kernels) {
    for (StatementOp statement : kernel.stored)
      statement->setAttr(kKernelAttrName,
                         Builder(statement).getI64IntegerAttr(number));
    number += !kernel.stored.empty();
  }
}

bool mlir::kgen::isPrivate(StatementOp statement, const FormedKernel &kernel,
                           ArrayRef<FormedKernel> all) {
  auto isPlain = [](Operation *user) {
    auto load = dyn_cast<LoadOp>(user);
    return load &&
           llvm::all_of(llvm::seq<unsigned>(load.getSubscripts().size()),
                        [&](unsigned position) {
                          return isPlainSubscript(load, position);
                        });
  };
  return llvm::all_of(statement->getUsers(), isPlain) &&
         llvm::none_of(all, [&](FormedKernel other) {
           llvm::erase(other.stored, statement);
           return other.stored != kernel.stored &&
                  other.collectTensors().contains(statement);
         });
}

/// The tensors that a statement's first index reaches, each with a dimension.
static SetVector<std::pair<Value, unsigned>> findWalked(StatementOp first) {
  SetVector<std::pair<Value, unsigned>> walked;
  if (!first.getSizes().empty())
    walked.insert({first, 0});
  for (size_t next = 0; next < walked.size(); ++next) {
    auto [tensor, position] = walked[next];
    auto statement = tensor.getDefiningOp<StatementOp>();
    if (!statement)
      continue;
    for (OpOperand &use : statement.getBody()->getArgument(position).getUses())
      if (auto load = dyn_cast<LoadOp>(use.getOwner()))
        walked.insert({load.getSource(), use.getOperandNumber() - 1});
  }
  return walked;
}

bool mlir::kgen::runAcross(StatementOp a, StatementOp b) {
  auto own = findWalked(a), other = findWalked(b);
  DenseSet<Value> tensors(llvm::from_range, llvm::make_first_range(own));
  return llvm::none_of(other, [&](auto site) { return own.contains(site); }) &&
         llvm::any_of(other,
                      [&](auto site) { return tensors.contains(site.first); });
}
