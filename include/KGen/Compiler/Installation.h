#ifndef KGEN_COMPILER_INSTALLATION_H
#define KGEN_COMPILER_INSTALLATION_H

#include "llvm/Support/raw_ostream.h"

namespace mlir::kgen {

/// Says which KGen this is, and what it finds of CUDA on this machine.
void printVersion(llvm::raw_ostream &os);

} // namespace mlir::kgen

#endif // KGEN_COMPILER_INSTALLATION_H
