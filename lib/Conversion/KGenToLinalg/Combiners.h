// Each of the language's reductions as a state with an identity, a merge and a
// finish.

#ifndef KGEN_CONVERSION_KGENTOLINALG_COMBINERS_H
#define KGEN_CONVERSION_KGENTOLINALG_COMBINERS_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"
#include "KGen/Dialect/KGen/Utils/Scans.h"

namespace mlir::kgen {

struct ReductionTerms {
  Value value;
  /// A term counts only where all of these hold.
  SmallVector<Value> conditions;
  /// The iotas of the reduction's indices, in the order of its `for` clauses.
  SmallVector<Value> along;
  /// If set, the iota of its `j` is scanned, and only the others are reduced.
  std::optional<Scan> scan = {};
};

Value buildReduction(KernelBuilder &builder, Combiner combiner,
                     ReductionTerms terms);

} // namespace mlir::kgen

#endif // KGEN_CONVERSION_KGENTOLINALG_COMBINERS_H
