// Running another program, with no shell in between.

#ifndef KGEN_DEFINE_COMMAND_H
#define KGEN_DEFINE_COMMAND_H

#include "KGen/Support/ScratchFolder.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace kgen {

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
