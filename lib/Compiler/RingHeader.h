#ifndef KGEN_COMPILER_RINGHEADER_H
#define KGEN_COMPILER_RINGHEADER_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace mlir::kgen {

/// A header for C and C++ with the structs of a ring's request and reply, and
/// the functions that pack them into slots and unpack them.
llvm::Expected<std::string> emitRingHeader(ModuleOp definition,
                                           ArrayRef<std::string> resident);

} // namespace mlir::kgen

#endif // KGEN_COMPILER_RINGHEADER_H
