// One HTTP request, through libcurl, which is loaded on first use.

#ifndef KGEN_MODEL_HTTP_H
#define KGEN_MODEL_HTTP_H

#include "KGen/Support/Worker.h"

#include <vector>

namespace kgen {

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;
  std::string body;
  double seconds;
  bool avoidsProxy;
};

struct HttpResponse {
  /// 0 if the connection broke or timed out; the body then says how.
  long status = 0;
  std::string body;
  /// The seconds of a `Retry-After` header, or 0.
  int64_t retryAfter = 0;
};

/// Follows no redirect. Fails where trying again cannot help: there is no such
/// server, its certificate is bad, or its response has more than 4 MiB.
llvm::Expected<HttpResponse> post(const HttpRequest &request,
                                  const StopRequest &shouldStop);

} // namespace kgen

#endif // KGEN_MODEL_HTTP_H
