// The reads that make a statement a recurrence. Until the statement is whole,
// neither its sizes nor the index of its steps are known.

#ifndef KGEN_FRONTEND_SELFREADS_H
#define KGEN_FRONTEND_SELFREADS_H

#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "SourceFile.h"

namespace mlir::kgen::frontend {

class SelfReads {
public:
  SelfReads(Type element, size_t rank);

  bool empty() const { return reads.empty(); }

  /// Stand-ins for the bounds of the subscripts: the statement's sizes, but its
  /// own index along the steps.
  ValueRange getBounds() { return standIns.getArguments().drop_back(); }

  Value emit(OpBuilder &builder, Location loc, StringRef place,
             ValueRange subscripts, bool isGuarded);

  /// Chooses the index of the steps, and replaces the stand-ins.
  LogicalResult resolve(StatementOp statement, SourceFile &source);

private:
  Type element;
  /// The last argument is the index of the steps.
  Block standIns;
  SmallVector<std::pair<StringRef, EarlierOp>> reads;
};

} // namespace mlir::kgen::frontend

#endif // KGEN_FRONTEND_SELFREADS_H
