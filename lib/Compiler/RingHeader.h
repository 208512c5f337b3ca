#ifndef KGEN_COMPILER_RINGHEADER_H
#define KGEN_COMPILER_RINGHEADER_H

#include "KGen/Runtime/RingLayout.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace mlir::kgen {

/// A header for C and C++ with the structs of a ring's request and reply, and
/// the functions that pack them into slots and unpack them.
llvm::Expected<std::string> emitRingHeader(ModuleOp definition,
                                           ArrayRef<std::string> resident);

/// The same, for a layout that is known.
std::string printRingHeader(StringRef operatorName,
                            const ::kgen::RingLayout &layout);

/// What the names in that header start with.
std::string getRingPrefix(StringRef operatorName);

} // namespace mlir::kgen

#endif // KGEN_COMPILER_RINGHEADER_H
