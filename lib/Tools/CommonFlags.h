// What the tools that take a definition share: flags, and how they end.

#ifndef KGEN_TOOLS_COMMONFLAGS_H
#define KGEN_TOOLS_COMMONFLAGS_H

#include "KGen/Measure/Job.h"
#include "llvm/Support/CommandLine.h"

namespace kgen {

enum class DeviceKind { Any, Gpu, Cpu, Emulator };

/// A tool derives its flags from these, and puts its own in `own` too.
struct CommonFlags {
  template <typename T>
  using Flag = llvm::cl::opt<T>;

  CommonFlags();

  /// Prints what is wrong with the command line, if anything is.
  bool parse(int argc, char **argv, llvm::StringRef overview);

  llvm::Expected<std::optional<mlir::kgen::Target>> getTarget() const;

  /// Empty without `--schedule`.
  llvm::Expected<std::string> readSchedule() const;

  /// Reads the definition and any `--inputs`, and resolves the sizes.
  llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>>
  load(mlir::MLIRContext &context, std::optional<SafetensorsFile> &data) const;

  llvm::cl::OptionCategory category{"Options"};
  llvm::cl::cat own{category};

  Flag<std::string> definition;
  Flag<DeviceKind> device;
  Flag<std::string> target;
  llvm::cl::list<std::string> axes;
  Flag<std::string> inputs, schedule, records;
  Flag<uint64_t> seed;
  Flag<bool> json;
};

/// Results are written last, so a `path` that would lose them, or one of the
/// `inputs`, is refused first. It may be empty.
llvm::Error checkDestination(llvm::StringRef path,
                             llvm::ArrayRef<llvm::StringRef> inputs);

/// Prints a failure, and gives the tool's exit status.
int finish(llvm::StringRef toolName, llvm::Error error);

} // namespace kgen

#endif // KGEN_TOOLS_COMMONFLAGS_H
