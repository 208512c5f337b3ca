// KGen behind a web page, or behind the Model Context Protocol. Both leave the
// work to the other tools, which run as child processes.

#ifndef KGEN_SERVE_SERVE_H
#define KGEN_SERVE_SERVE_H

#include "KGen/Support/Worker.h"

#include <string>
#include <vector>

namespace kgen {

/// All that names a file, a server or a flag. No request can add to it.
struct ServeOptions {
  /// Empty without a model.
  std::string modelName;
  /// For the tools that may ask a model, search, read CUDA, or use records.
  std::vector<std::string> modelFlags, defineFlags, clangFlags, recordFlags;
  /// Whether the server is to end.
  StopRequest isEnding;
};

struct PageOptions {
  /// 0 for any that is free.
  int port;
  /// A folder; empty to keep no history.
  std::string history;
};

/// Prints the page's address, and serves it until the end.
llvm::Error servePage(const ServeOptions &options, const PageOptions &page);

/// Answers standard input on standard output, until it closes or until the end.
void serveMcp(const ServeOptions &options);

} // namespace kgen

#endif // KGEN_SERVE_SERVE_H
