// The statements of one function.

#ifndef KGEN_TARGET_C_BODY_H
#define KGEN_TARGET_C_BODY_H

#include "KGen/Target/C/Names.h"
#include "Operations.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::kgen::c {

class Body {
public:
  Body(LLVM::LLVMFuncOp function, Unit &unit);

  /// Names the parameters, and gives their declarations.
  SmallVector<std::string> declareParameters();

  /// What stands between the function's braces.
  FailureOr<std::string> print();

private:
  void addLine(const Twine &line);
  std::string claimName(Value value);

  Expression take(Value value);
  void define(Value value, const Expression &expression);
  void bind(Operation *op, const Expression &expression);
  void settleReads();

  Expression declareVariable(Value value, const Expression *first);
  SmallVector<Expression> declareCarried(ValueRange carried, ValueRange firsts);
  void assign(ArrayRef<Expression> variables, ValueRange values);

  LogicalResult printOps(Block &block);
  LogicalResult printNested(Block &block, ArrayRef<Expression> variables);
  LogicalResult printOp(Operation *op);
  LogicalResult printAlloca(LLVM::AllocaOp alloca);
  LogicalResult printFor(scf::ForOp loop);
  LogicalResult printWhile(scf::WhileOp loop);
  LogicalResult printIf(scf::IfOp branch);
  LogicalResult printChoice(scf::IfOp branch);

  LLVM::LLVMFuncOp function;
  Speller speller;
  tile::RangeAnalysis ranges;
  NameScope names;
  int64_t temporaries = 0;
  DenseMap<Value, Expression> expressions;
  /// Values whose text reads memory, and has yet to be printed at their use.
  SetVector<Value> unsettled;
  /// Whether the op at hand reads memory, or takes an unsettled value.
  bool isReading = false;
  /// No statement can be printed in the arm of a `?:`.
  int choices = 0;

  std::string text;
  int depth = 1;
};

} // namespace mlir::kgen::c

#endif // KGEN_TARGET_C_BODY_H
