// Turns a definition into a `kgen.operator`.

#ifndef KGEN_LIB_FRONTEND_OPERATOREMITTER_H
#define KGEN_LIB_FRONTEND_OPERATOREMITTER_H

#include "Definition.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlir::kgen::frontend {

/// Gives null after recording an error in `source`.
OwningOpRef<ModuleOp> emitOperator(const Definition &definition,
                                   SourceFile &source, MLIRContext &context);

} // namespace mlir::kgen::frontend

#endif // KGEN_LIB_FRONTEND_OPERATOREMITTER_H
