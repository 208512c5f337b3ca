#ifndef KGEN_DEFINE_WORKEDEXAMPLE_H
#define KGEN_DEFINE_WORKEDEXAMPLE_H

#include "KGen/Define/Examiner.h"
#include "mlir/IR/BuiltinOps.h"

namespace kgen {

/// Evaluates a copy of the definition at tiny sizes, on round numbers.
llvm::Expected<WorkedExample> workExample(mlir::ModuleOp definition,
                                          uint64_t seed);

} // namespace kgen

#endif // KGEN_DEFINE_WORKEDEXAMPLE_H
