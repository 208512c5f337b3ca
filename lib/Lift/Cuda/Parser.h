// Reads a CUDA file with libclang. No system header is read, so host code need
// not make sense; only errors in device code count.

#ifndef KGEN_LIFT_CUDA_PARSER_H
#define KGEN_LIFT_CUDA_PARSER_H

#include "../Kernel.h"
#include "Syntax.h"
#include "llvm/Support/Error.h"

namespace kgen::lift {

struct ParsedKernel {
  /// Its geometry is not set.
  Kernel kernel;
  Unit unit;
};

llvm::Expected<ParsedKernel> parseKernel(const CudaSource &source);

} // namespace kgen::lift

#endif // KGEN_LIFT_CUDA_PARSER_H
