#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_EXPANSIONS_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_EXPANSIONS_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::kgen {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "KGen/Dialect/KGen/Transforms/Expansions.h.inc"

/// The reference takes no shortcuts, so that it can judge them.
enum class Shortcuts { Taken, Avoided };

/// These do what their passes describe. Without shortcuts, a scatter's terms
/// are never sorted, and a sort always orders whole rows.
void expandScatters(OperatorOp op, Shortcuts shortcuts);
void expandSorts(OperatorOp op, Shortcuts shortcuts);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_EXPANSIONS_H
