// What the page or an assistant asks for. Texts reach a tool as files of our
// naming, and every other value must fit a pattern and follows a flag of ours.

#ifndef KGEN_SERVE_REQUEST_H
#define KGEN_SERVE_REQUEST_H

#include "Command.h"
#include "KGen/Serve/Serve.h"
#include "llvm/Support/JSON.h"

namespace kgen::serve {

class Request {
public:
  using Names = llvm::ArrayRef<llvm::StringRef>;

  /// Refuses any other member, and any of the wrong form.
  static llvm::Expected<Request> read(const llvm::json::Value &value,
                                      Names required, Names optional);

  /// The JSON schema of what `read` takes.
  static llvm::json::Value getSchema(Names required, Names optional);

  bool has(llvm::StringRef name) const { return members.get(name); }
  /// These give nothing, 0 and false for an absent member.
  llvm::StringRef getText(llvm::StringRef name) const;
  int64_t getCount(llvm::StringRef name) const;
  bool isOn(llvm::StringRef name) const;

  /// Starts a command with those of the members that are present.
  Command makeCommand(llvm::StringRef tool, Names names) const;
  /// The same, with the CUDA source and all that describes its launch.
  Command makeCudaCommand(llvm::StringRef tool, Names names,
                          const ServeOptions &options) const;

  const llvm::json::Object &getMembers() const { return members; }

private:
  explicit Request(llvm::json::Object members) : members(std::move(members)) {}
  void addTo(Command &command, Names names) const;

  llvm::json::Object members;
};

/// `names`, and the members that describe a CUDA kernel's launch.
std::vector<llvm::StringRef> withLaunch(Request::Names names);

} // namespace kgen::serve

#endif // KGEN_SERVE_REQUEST_H
