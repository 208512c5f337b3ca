// A sort is emitted as an `argmin`, whose ranges, filter and positions mean the
// same. Once its statement is whole, a read of a `kgen.argsort` replaces that.

#ifndef KGEN_FRONTEND_SORTS_H
#define KGEN_FRONTEND_SORTS_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "SourceFile.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::kgen::frontend {

struct PendingSort {
  StringRef place;
  ReduceOp reduction;
  /// Its first operand is the subscript, which may yet be replaced.
  arith::AddIOp rankHolder;
};

LogicalResult resolveSort(PendingSort sort, SourceFile &source);

} // namespace mlir::kgen::frontend

#endif // KGEN_FRONTEND_SORTS_H
