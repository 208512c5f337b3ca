#include "Command.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"

#include <unistd.h>

using namespace llvm;

namespace kgen {

constexpr size_t mostOutputBytes = 8 << 10;

static std::string readStart(const std::string &path) {
  auto file = MemoryBuffer::getFile(path);
  return file ? makePrintable((*file)->getBuffer().trim(), mostOutputBytes)
              : "";
}

Expected<Finished> runCommand(ArrayRef<StringRef> arguments, unsigned seconds,
                              ArrayRef<StringRef> variables) {
  StringRef name = arguments.front();
  ErrorOr<std::string> program =
      name.empty() ? std::string() : sys::findProgramByName(name);
  if (!program || !sys::fs::can_execute(*program))
    return missing("cannot find the program '" + name + "'");
  auto scratch = ScratchFolder::create();
  if (!scratch)
    return scratch.takeError();

  SmallVector<StringRef> environment(variables);
  for (char **each = environ; *each; ++each)
    if (none_of(variables, [&](StringRef own) {
          return own.split('=').first == StringRef(*each).split('=').first;
        }))
      environment.push_back(*each);

  std::string output = **scratch / "output", errors = **scratch / "errors";
  std::string reason;
  int status = sys::ExecuteAndWait(*program, arguments, environment,
                                   {"", output, errors}, seconds,
                                   /*MemoryLimit=*/0, &reason);
  if (status < 0)
    return badInput(name + " did not finish: " + reason);
  return Finished{status, readStart(output), readStart(errors)};
}

} // namespace kgen
