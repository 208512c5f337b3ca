// cuBLAS as a baseline. It is loaded on first use, and never needed otherwise.

#ifndef KGEN_MEASURE_CUBLAS_H
#define KGEN_MEASURE_CUBLAS_H

#include "KGen/Measure/Analysis.h"
#include "KGen/Measure/Timer.h"
#include "KGen/Runtime/GpuDevice.h"

namespace kgen {

/// A contender that computes `products`, and nothing around them, with results
/// of their operands' type. It has run once on `operands` when this returns.
llvm::Expected<Contender>
createCublasContender(GpuDevice &device, llvm::ArrayRef<MatrixProduct> products,
                      const Operands &operands);

} // namespace kgen

#endif // KGEN_MEASURE_CUBLAS_H
