// An operator's kernels on one target, and the schedules that they can have.

#ifndef KGEN_TUNE_SPACE_H
#define KGEN_TUNE_SPACE_H

#include "KGen/Schedule/Choices.h"

namespace kgen {

/// It has an MLIR context of its own, and serves one thread at a time.
class Space {
public:
  /// `kernels` is a module at the Linalg stage, as text.
  static llvm::Expected<Space> create(llvm::StringRef kernels,
                                      const mlir::kgen::Target &target);

  const mlir::kgen::Target &getTarget() const { return target; }
  const std::string &getHeuristic() const { return heuristic; }
  /// Names these kernels on this target.
  const std::string &getDigest() const { return digest; }

  /// The kernels' Linalg, without what their named dimensions already say.
  std::string abridgeKernels() const;

  /// The names of the ops that a schedule may hold.
  std::vector<std::string> getSteps() const;

  /// The schedule as KGen prints it, with a sequence for every kernel. Equal
  /// schedules give equal text. It may still be illegal.
  llvm::Expected<std::string> complete(llvm::StringRef schedule) const;

  /// Lowers the kernels by a schedule, to see if the compiler refuses it.
  llvm::Error check(llvm::StringRef schedule) const;

  /// The result must not outlive the space.
  llvm::Expected<mlir::kgen::Choices>
  getChoices(llvm::StringRef schedule) const;

  /// The choices of `to` that differ from those of `from`.
  mlir::kgen::Changes compare(llvm::StringRef from, llvm::StringRef to) const;

private:
  using Module = mlir::OwningOpRef<mlir::ModuleOp>;

  llvm::Expected<Module> choose(llvm::StringRef schedule) const;

  std::unique_ptr<mlir::MLIRContext> context;
  Module payload;
  mlir::kgen::Target target;
  std::string heuristic, digest;
};

} // namespace kgen

#endif // KGEN_TUNE_SPACE_H
