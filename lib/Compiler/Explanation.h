// What `kgen-run --explain` prints, gathered while a definition is compiled.

#ifndef KGEN_COMPILER_EXPLANATION_H
#define KGEN_COMPILER_EXPLANATION_H

#include "KGen/Compiler/Program.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringMap.h"

#include <map>

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::kgen {

/// While it lives, it listens to the context's remarks.
class Explanation {
public:
  explicit Explanation(MLIRContext *context);
  ~Explanation();
  Explanation(const Explanation &) = delete;
  Explanation &operator=(const Explanation &) = delete;

  /// These take the module after `kgen-form-kernels`, after it is converted to
  /// Linalg, and after a schedule is chosen.
  void addStatements(ModuleOp module);
  void addKernels(ModuleOp module);
  void addSchedules(ModuleOp module);

  /// These take the final code, of a GPU and of the CPU.
  void addInstructions(StringRef ptx);
  void addInstructions(const llvm::Module &code);

  std::string print(const ::kgen::Plan &plan, bool isGpu) const;

  /// A label and a text.
  using Lines = std::vector<std::pair<std::string, std::string>>;

  static std::string print(const Lines &lines);

  /// What has been refused to a kernel or a statement since the last call.
  Lines takeRefusals(StringRef owner) {
    return std::exchange(refusals[owner], {});
  }

private:
  class Listener;

  MLIRContext *context;
  /// For each kernel in order: its statements, and the refusals about them.
  std::vector<std::pair<Lines, Lines>> statements;
  llvm::StringMap<Lines> kernels;
  /// How often each kernel has each instruction, by the label of its kind.
  llvm::StringMap<std::map<StringRef, std::map<std::string, int>>> instructions;
  /// By the name of their owner.
  llvm::StringMap<Lines> refusals;
};

} // namespace mlir::kgen

#endif // KGEN_COMPILER_EXPLANATION_H
