// Running another program, with no shell in between.

#ifndef KGEN_DEFINE_COMMAND_H
#define KGEN_DEFINE_COMMAND_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace kgen {

/// A new folder, which is removed with all that is in it.
class ScratchFolder {
public:
  static llvm::Expected<std::unique_ptr<ScratchFolder>> create();
  ScratchFolder() = default;
  ScratchFolder(const ScratchFolder &) = delete;
  ~ScratchFolder();

  std::string operator/(llvm::StringRef name) const {
    return (path + "/" + name).str();
  }

private:
  std::string path;
};

struct Finished {
  int status = 0;
  /// Made printable.
  std::string output, errors;
};

/// Runs the first of `arguments`, with nothing on its standard input, and with
/// `variables` such as "A=1" in its environment. Fails if it cannot start,
/// crashes or takes longer than `seconds`.
llvm::Expected<Finished>
runCommand(llvm::ArrayRef<llvm::StringRef> arguments, unsigned seconds,
           llvm::ArrayRef<llvm::StringRef> variables = {});

} // namespace kgen

#endif // KGEN_DEFINE_COMMAND_H
