// From a definition to a running ring.

#ifndef KGEN_COMPILER_RINGS_H
#define KGEN_COMPILER_RINGS_H

#include "KGen/Compiler/Compiler.h"
#include "KGen/Runtime/Ring.h"

#include <map>

namespace mlir::kgen {

struct RingProgram {
  /// `program` was compiled from `definition` with `options`, for a ring.
  static llvm::Expected<RingProgram>
  create(ModuleOp definition, Program program, const CompileOptions &options);

  /// Starts a ring, as `Ring::launch` does. One program can start many.
  llvm::Expected<std::unique_ptr<::kgen::Ring>>
  launch(std::unique_ptr<::kgen::Device> device,
         ArrayRef<::kgen::TensorView> resident,
         const ::kgen::RingOptions &options = {}) const;

  Program program;
  ::kgen::RingPlan plan;
};

/// Compiles a definition whose sizes are resolved, for a GPU or the emulator.
llvm::Expected<RingProgram> compileRing(ModuleOp definition,
                                        ArrayRef<std::string> resident,
                                        CompileOptions options);

/// The definitions in a folder, by the names that they give themselves.
class RingRegistry {
public:
  /// Reads the folder's `.json` files, which must be valid, and differ in name.
  static llvm::Expected<RingRegistry> open(StringRef folder);

  /// In alphabetical order.
  std::vector<std::string> getNames() const;

  /// The definition's file. An unknown name is bad input.
  llvm::Expected<std::string> find(StringRef name) const;

  /// This process's rings of those names that have not been terminated.
  std::vector<::kgen::RingStatus> getRunning() const;

private:
  std::string folder;
  std::map<std::string, std::string, std::less<>> paths;
};

} // namespace mlir::kgen

#endif // KGEN_COMPILER_RINGS_H
