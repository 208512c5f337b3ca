// What the files of the C API share.

#ifndef KGEN_CAPI_INTERNAL_H
#define KGEN_CAPI_INTERNAL_H

#include "KGen/CAPI/KGen.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace kgen::capi {

/// Consumes `error`, whose text `kgen_get_error` then gives.
kgen_status report(llvm::Error error);

/// Lets `use` work on a copy of the definition, at the sizes in `options`.
llvm::Error withSizes(kgen_definition &definition, const kgen_options &options,
                      llvm::function_ref<llvm::Error(mlir::ModuleOp)> use);

} // namespace kgen::capi

#endif // KGEN_CAPI_INTERNAL_H
