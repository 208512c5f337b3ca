// One run of another of KGen's tools. A child process can be cancelled at any
// moment, and takes a crash or a hung kernel with it.

#ifndef KGEN_SERVE_COMMAND_H
#define KGEN_SERVE_COMMAND_H

#include "KGen/Support/Worker.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Twine.h"

namespace kgen::serve {

/// How the caller follows a command, and stops it.
struct Watch {
  StopRequest shouldStop;
  /// Gets each line of standard error, made printable.
  std::function<void(llvm::StringRef)> onLine = nullptr;
};

/// What a tool left behind.
struct Output {
  int status = 0;
  std::string out;
  /// The end of standard error, made printable.
  std::string log;

  /// The tool's complaint, if its status says that it has one.
  llvm::Error getError() const;
};

class Command {
public:
  explicit Command(llvm::StringRef tool) : tool(tool) {}

  Command &add(const llvm::Twine &flag);
  Command &addAll(llvm::ArrayRef<std::string> flags);
  /// Passes the path of a temporary file that holds `text`, after `prefix`.
  /// What the tool prints calls the file `name`.
  Command &addFile(llvm::StringRef prefix, llvm::StringRef name,
                   llvm::StringRef text);
  Command &setInput(llvm::StringRef text);

  /// Fails if the tool cannot start, is stopped, or dies of a signal. The tool
  /// dies with this process.
  llvm::Expected<Output> run(const Watch &watch) const;

  /// Gives standard output, and fails if the tool does.
  llvm::Expected<std::string> read(const Watch &watch) const;

private:
  struct File {
    std::string prefix, name, text;
  };

  std::string tool, input;
  std::vector<std::string> flags;
  std::vector<File> files;
};

/// A path from the folder above the one that holds the tools.
std::string findInstalled(const llvm::Twine &path);

} // namespace kgen::serve

#endif // KGEN_SERVE_COMMAND_H
