// The compiler as its callers see it: a module goes in, and out comes a program
// that a device can load.
//
// Every function takes a module whose sizes are resolved, and leaves it
// unchanged. MLIR's errors come back as `llvm::Error`s.

#ifndef KGEN_COMPILER_COMPILER_H
#define KGEN_COMPILER_COMPILER_H

#include "KGen/Compiler/Program.h"
#include "KGen/Target/Target.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/Error.h"

#include <functional>
#include <string>

namespace mlir::kgen {

struct CompileOptions {
  Target target;
  /// Makes a GPU target's code for the emulator, which needs no CUDA toolkit.
  bool forEmulator = false;
  /// A Transform-dialect module, or empty to let the heuristic choose.
  std::string schedule;
  /// Hears each warning and remark, with its place, as printable text.
  std::function<void(StringRef)> onWarning;
  /// Makes the program a ring, in which these inputs are resident. Its dynamic
  /// axes keep the sizes that they have.
  std::optional<std::vector<std::string>> ring;
  /// Is asked between stages whether to give up.
  std::function<bool()> isCancelled;
};

/// The options that suit `device`: its target and its multiprocessors.
CompileOptions getDefaultOptions(const ::kgen::Device &device);

/// Compiles a definition.
llvm::Expected<Program> compile(ModuleOp definition,
                                const CompileOptions &options);

/// Adds passes that turn a definition into a lowered module.
using Lowering = function_ref<void(OpPassManager &)>;

/// Compiles a definition by another road than the scheduled one. If `lowering`
/// adds no passes, the module must be lowered already.
llvm::Expected<Program> compile(ModuleOp definition, Lowering lowering,
                                const CompileOptions &options);

/// The points at which compilation can stop.
enum class Artifact {
  KGen,
  Kernels,
  Linalg,
  Schedule,
  Tiled,
  Tile,
  /// The lowered module: NVVM for a GPU, and vectors for the CPU.
  NVVM,
  /// Only for a ring: the module with its ops, and its messages as C structs.
  Ring,
  Header,
  LLVM,
  PTX,
  Cubin
};

/// Reads an artifact's name, which is its enumerator in lower case.
llvm::Expected<Artifact> parseArtifact(StringRef name);

/// Compiles a definition as far as `artifact`, and returns the text or bytes.
llvm::Expected<std::string> emit(ModuleOp definition, Artifact artifact,
                                 const CompileOptions &options);

/// Compiles a definition, and says for each kernel what it computes, with which
/// instructions, and why any fusion or tensor-core path was refused.
llvm::Expected<std::string> explain(ModuleOp definition,
                                    const CompileOptions &options);

} // namespace mlir::kgen

#endif // KGEN_COMPILER_COMPILER_H
