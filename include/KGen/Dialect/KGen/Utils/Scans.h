// Recognises the statements that `kgen-form-scans` leaves.

#ifndef KGEN_DIALECT_KGEN_UTILS_SCANS_H
#define KGEN_DIALECT_KGEN_UTILS_SCANS_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"

namespace mlir::kgen {

/// A reduction whose filter compares one of its indices, `j`, with an index `n`
/// of its statement that has the same range and no other use.
struct Scan {
  BlockArgument j;
  BlockArgument n;
  /// The terms are those from `n` on, and not those up to it.
  bool reverse;
  /// Term `n` is left out.
  bool exclusive;
  /// The rest of the filter, or null.
  Value filter;
};

/// Gives nothing unless `statement` is a scan, with the comparison as its
/// filter or as one side of a conjunction.
std::optional<Scan> matchScan(StatementOp statement);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_UTILS_SCANS_H
