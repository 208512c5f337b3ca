// The host's side of exported CUDA, printed from the launch plan.

#ifndef KGEN_COMPILER_EXPORT_CUDALAUNCHER_H
#define KGEN_COMPILER_EXPORT_CUDALAUNCHER_H

#include "KGen/Runtime/RingLayout.h"
#include "KGen/Target/C/Names.h"
#include "KGen/Target/C/Unit.h"

namespace mlir::kgen {

struct CudaProgram {
  /// What each public name starts with.
  std::string prefix;
  /// All its sizes are constants, but for a ring's capacity.
  ::kgen::Plan plan;
  /// Holds the names of the kernels.
  c::NameScope names;
  c::Unit unit{c::Language::Cuda};
  MLIRContext *context;

  /// "const float *x", say, as a kernel would declare it.
  std::string declare(const ::kgen::TensorSpec &spec, bool isWritten,
                      StringRef name);
};

/// Hands out the parts of one block of device memory.
struct Arena {
  /// Gives the offset.
  int64_t add(const ::kgen::TensorSpec &spec);

  int64_t bytes = 0;
};

std::string printLauncher(CudaProgram &program);

/// The code is right only on a grid of at least `leastBlocks`.
std::string printRingLauncher(CudaProgram &program,
                              const ::kgen::RingLayout &layout,
                              int64_t leastBlocks);

} // namespace mlir::kgen

#endif // KGEN_COMPILER_EXPORT_CUDALAUNCHER_H
