// The flags by which a tool is told of a CUDA kernel.

#ifndef KGEN_TOOLS_CUDAFLAGS_H
#define KGEN_TOOLS_CUDAFLAGS_H

#include "CommonFlags.h"
#include "KGen/Lift/Lift.h"

namespace kgen {

class CudaFlags {
public:
  /// Only a tool that `tunes` gets the flags for tuning as source.
  CudaFlags(llvm::cl::OptionCategory &category, bool tunes);

  /// Reads the kernel, which is the tool's argument, and any `--definition`.
  llvm::Expected<LiftOptions> read(const CommonFlags &common) const;

  /// Fails if one of these flags was given.
  llvm::Error checkUnused() const;

private:
  template <typename T>
  using Flag = llvm::cl::opt<T>;

  Flag<std::string> kernel, block, grid, sharedBytes, definition;
  llvm::cl::list<std::string> clangArguments, shapes, macros;
  Flag<bool> asSource;
};

} // namespace kgen

#endif // KGEN_TOOLS_CUDAFLAGS_H
