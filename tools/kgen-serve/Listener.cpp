// The page's HTTP server. Other users of this machine can reach its port, and
// so can any site in the user's browser, so a request is judged by its head
// before its body is read.

#include "KGen/Serve/Listener.h"

#include "Assets.h"

#include <httplib.h>
#include <optional>

using namespace kgen;
using httplib::Request;
using httplib::Response;

constexpr size_t mostPathBytes = 200;

/// The page loads nothing from elsewhere, and the browser refuses to make
/// markup or scripts of any string.
constexpr char contentPolicy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'";

namespace {
class HttpListener : public Listener {
public:
  ~HttpListener() override;

  int listen(int port, std::string token, Api api) override;

private:
  std::optional<ApiResponse> findFault(const Request &request) const;
  ApiResponse answer(const Request &request) const;
  void configure();

  /// `/TOKEN/`, with which every path starts.
  std::string prefix;
  Api api;
  httplib::Server server;
  std::thread thread;
};
} // namespace

static ApiResponse refuse(int status, const std::string &reason) {
  return {status, reason + "\n", "text/plain; charset=utf-8"};
}

static void fill(Response &response, const ApiResponse &answer) {
  response.status = answer.status;
  response.set_content(answer.body, answer.type);
}

/// Any other name could be one that a site has pointed at this machine. The
/// port is free, since a tunnel may change it.
static bool isLoopback(std::string_view host) {
  std::string_view name = host.substr(0, host.find(':'));
  return name == "127.0.0.1" || name == "localhost";
}

/// Takes as long wherever the first difference is.
static bool startsWithSecret(std::string_view text, std::string_view secret) {
  if (text.size() < secret.size())
    return false;
  volatile int difference = 0;
  for (size_t at = 0; at < secret.size(); ++at)
    difference = difference | (text[at] ^ secret[at]);
  return difference == 0;
}

std::optional<ApiResponse>
HttpListener::findFault(const Request &request) const {
  std::string host = request.get_header_value("Host");
  if (!isLoopback(host))
    return refuse(403, "the Host must be 127.0.0.1 or localhost");
  if (request.has_header("Origin") &&
      request.get_header_value("Origin") != "http://" + host)
    return refuse(403, "the request has another site's Origin");
  if (!startsWithSecret(request.path + "/", prefix))
    return refuse(403, "the token is missing or out of date; open the address "
                       "that kgen-serve printed");
  if (request.path.size() > mostPathBytes)
    return refuse(414, "the path is too long");
  if (request.method == "GET")
    return std::nullopt;
  if (request.method != "POST")
    return refuse(405, "only GET and POST are served");
  // cpp-httplib limits only a body whose length is stated.
  if (!request.has_header("Content-Length") ||
      request.has_header("Transfer-Encoding") ||
      request.has_header("Content-Encoding"))
    return refuse(411, "a body needs a Content-Length, and no encoding");
  if (!request.get_header_value("Content-Type").starts_with("application/json"))
    return refuse(415, "a body must be application/json");
  return std::nullopt;
}

ApiResponse HttpListener::answer(const Request &request) const {
  std::string path = request.path.substr(prefix.size());
  bool isPost = request.method == "POST";
  if (std::string_view folder = "api/"; path.starts_with(folder))
    return api({isPost, path.substr(folder.size()), request.body});
  if (const Asset *asset = findAsset(path.empty() ? "index.html" : path);
      asset && !isPost)
    return {200, std::string(asset->text), asset->getType()};
  return refuse(404, "there is no such file");
}

void HttpListener::configure() {
  using Outcome = httplib::Server::HandlerResponse;
  server.set_pre_routing_handler([&](const Request &request, Response &out) {
    // cpp-httplib has no switch for ranges or for compression, and its Brotli
    // takes seconds for a large kernel.
    auto &changeable = const_cast<Request &>(request);
    changeable.ranges.clear();
    changeable.headers.erase("Accept-Encoding");
    if (std::optional<ApiResponse> fault = findFault(request))
      fill(out, *fault);
    else if (request.path.size() < prefix.size())
      out.set_redirect(prefix);
    else
      return Outcome::Unhandled;
    return Outcome::Handled;
  });
  auto handle = [&](const Request &request, Response &out) {
    fill(out, answer(request));
  };
  server.Get(".*", handle).Post(".*", handle);
  server.set_error_handler([](const Request &, Response &out) {
    if (out.status == 413)
      fill(out, refuse(413, "a request may have at most " +
                                std::to_string(mostRequestBytes) + " bytes"));
  });

  server.set_payload_max_length(mostRequestBytes);
  // The unread body of a refused request must not pass for the next request.
  server.set_keep_alive_max_count(1).set_keep_alive_timeout(1);
  // The default, SO_REUSEPORT, would let two servers share a port unawares.
  server.set_socket_options([](int socket) {
    int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  });
  server.set_default_headers({{"Content-Security-Policy", contentPolicy},
                              {"Cache-Control", "no-store"},
                              {"Cross-Origin-Resource-Policy", "same-origin"},
                              {"Referrer-Policy", "same-origin"},
                              {"X-Content-Type-Options", "nosniff"}});
}

int HttpListener::listen(int port, std::string token, Api handler) {
  prefix = "/" + token + "/";
  api = std::move(handler);
  configure();
  if (port == 0)
    port = server.bind_to_any_port("127.0.0.1");
  else if (!server.bind_to_port("127.0.0.1", port))
    port = -1;
  if (port < 0)
    return port;
  thread = std::thread([&] { server.listen_after_bind(); });
  // Until then, `stop` would do nothing.
  while (!server.is_running())
    std::this_thread::yield();
  return port;
}

HttpListener::~HttpListener() {
  server.stop();
  if (thread.joinable())
    thread.join();
}

Listener *kgen_create_listener() { return new HttpListener; }
