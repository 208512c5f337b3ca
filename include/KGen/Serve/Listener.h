// The border between libKGen and the module libKGenPage, which holds the page
// and speaks HTTP. The module alone needs cpp-httplib, and knows no LLVM.

#ifndef KGEN_SERVE_LISTENER_H
#define KGEN_SERVE_LISTENER_H

#include <cstddef>
#include <functional>
#include <string>

namespace kgen {

constexpr size_t mostRequestBytes = 1 << 20;

struct ApiRequest {
  bool isPost;
  /// What follows `/TOKEN/api/`.
  std::string path;
  std::string body;
};

struct ApiResponse {
  int status = 200;
  std::string body;
  std::string type = "application/json";
};

/// Serves the page until it is destroyed.
class Listener {
public:
  using Api = std::function<ApiResponse(const ApiRequest &)>;

  virtual ~Listener() = default;

  /// Starts to listen on 127.0.0.1, at any free port if `port` is 0. Gives the
  /// port, or -1 with `errno` set. Several threads call `api`, and only for
  /// requests that bear the token and come from no other site.
  virtual int listen(int port, std::string token, Api api) = 0;
};

} // namespace kgen

/// The module's one export. The caller owns the result.
extern "C" kgen::Listener *kgen_create_listener();

#endif // KGEN_SERVE_LISTENER_H
