// The tools that an assistant is offered through the Model Context Protocol.

#ifndef KGEN_SERVE_MCPTOOLS_H
#define KGEN_SERVE_MCPTOOLS_H

#include "Request.h"

namespace kgen::serve {

struct McpTool {
  llvm::StringLiteral name, title, description;
  /// Members of a `Request`.
  std::vector<llvm::StringRef> required, optional;
  /// The text for the assistant, either way.
  llvm::Expected<std::string> (*call)(const Request &, const ServeOptions &,
                                      const Watch &);

  /// Its entry in `tools/list`.
  llvm::json::Value describe() const;
};

llvm::ArrayRef<McpTool> getMcpTools();

/// How the tools go together.
llvm::StringRef getMcpInstructions();

} // namespace kgen::serve

#endif // KGEN_SERVE_MCPTOOLS_H
