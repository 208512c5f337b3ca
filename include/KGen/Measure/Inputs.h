// Random arguments that exercise an operator.

#ifndef KGEN_MEASURE_INPUTS_H
#define KGEN_MEASURE_INPUTS_H

#include "KGen/Measure/HostTensor.h"
#include "mlir/IR/BuiltinOps.h"

namespace kgen {

/// Well-mixed bits that depend only on the two arguments (SplitMix64).
inline uint64_t getRandomBits(uint64_t seed, uint64_t counter) {
  uint64_t bits = seed + (counter + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// Draws each argument of a fixed definition from a range that suits its uses.
/// A scalar is a tensor of rank 0. The values depend only on `seed`.
llvm::Expected<std::vector<HostTensor>>
generateInputs(mlir::ModuleOp fixed, const Signature &signature, uint64_t seed);

} // namespace kgen

#endif // KGEN_MEASURE_INPUTS_H
