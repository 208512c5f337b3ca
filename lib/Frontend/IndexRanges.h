// Finds the range of each of a statement's indices.

#ifndef KGEN_LIB_FRONTEND_INDEXRANGES_H
#define KGEN_LIB_FRONTEND_INDEXRANGES_H

#include "SizeEmitter.h"

namespace mlir::kgen::frontend {

/// A subscript that is one of the statement's indices and nothing more, in a
/// read that is not padded.
struct BareSubscript {
  StringRef index;
  StringRef tensor;
  size_t dimension;
  Value size;
  /// It stands in the bounds of a `range`, whose offsets have an extra entry.
  bool isInBound;
};

/// An output ranges over its shape. An intermediate's index takes its stated
/// range, or else that of its bare subscripts, which must agree. A scatter's
/// takes the first of the three that it has, a stated range before all.
/// `output` is null for an intermediate.
FailureOr<SmallVector<Value>> inferRanges(const Statement &statement,
                                          const TensorDeclaration *output,
                                          ArrayRef<BareSubscript> subscripts,
                                          SizeEmitter &sizes,
                                          SourceFile &source);

} // namespace mlir::kgen::frontend

#endif // KGEN_LIB_FRONTEND_INDEXRANGES_H
