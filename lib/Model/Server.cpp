// A model on a server: where requests go, which key they carry, and which
// failures are worth another try.

#include "Http.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "Models.h"
#include "Protocols.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Regex.h"

#include <cmath>
#include <thread>

using namespace llvm;
using namespace std::chrono_literals;

namespace kgen {

constexpr double firstPauseSeconds = 0.5;
constexpr double longestPauseSeconds = 60;
/// A shorter key is a placeholder such as "none", which replies may well hold.
constexpr size_t shortestSecret = 8;

namespace {
class Server : public ChatModel {
public:
  Server(ModelOptions options, StopRequest shouldStop)
      : options(std::move(options)), shouldStop(std::move(shouldStop)) {}

  Error configure();
  Expected<Reply> reply(const Chat &chat) override;

private:
  Error chooseKey(bool isTrusted);
  std::string hideKey(StringRef text) const;
  Expected<HttpResponse> send(const Chat &chat);
  bool adaptTo(const HttpResponse &response);
  bool pause(const HttpResponse &response, int64_t failures) const;
  Expected<Reply> read(const HttpResponse &response) const;
  Expected<Reply> exchange(const Chat &chat);

  ModelOptions options;
  StopRequest shouldStop;
  const Protocol *protocol = nullptr;
  HttpRequest request;
  std::string key;
  StringRef tokensField = "max_tokens";
  bool takesSchema = true;
};
} // namespace

Error Server::configure() {
  StringRef url = StringRef(options.url).rtrim('/');
  bool isAnthropic = url.ends_with(anthropicMessages.path) ||
                     (StringRef(options.name).starts_with("claude") &&
                      !url.ends_with(chatCompletions.path));
  protocol = isAnthropic ? &anthropicMessages : &chatCompletions;
  if (url.empty())
    url = protocol->baseUrl;
  url.consume_back(protocol->path);

  // With no user and no query, a URL has no place for a secret, and is shown.
  SmallVector<StringRef> parts;
  if (!Regex(R"(^https?://([-A-Za-z0-9._]+|\[[0-9A-Fa-f:]+\])(:[0-9]+)?)"
             "(/[-A-Za-z0-9._~%/:]*)?$")
           .match(url, &parts))
    return badInput("a model's URL must have the form "
                    "http[s]://HOST[:PORT][/PATH]; keys go in KGEN_API_KEY");
  std::string base = (url + (parts[3].empty() ? "/v1" : "")).str();
  bool isLocal = is_contained({"localhost", "127.0.0.1", "[::1]"}, parts[1]);
  request = {.url = base + protocol->path.str(),
             .headers = {"Content-Type: application/json"},
             .seconds = options.seconds,
             .avoidsProxy = isLocal};
  if (!protocol->versionHeader.empty())
    request.headers.emplace_back(protocol->versionHeader);
  // OpenAI has renamed the limit, but not every other server knows that.
  if (base == chatCompletions.baseUrl)
    tokensField = "max_completion_tokens";

  if (Error error = chooseKey(isLocal || base == protocol->baseUrl))
    return error;
  if (key.empty() && base == protocol->baseUrl)
    return missing("the model '" + makePrintable(options.name) +
                   "' needs a key in " + protocol->keyVariable +
                   ", or the URL of another server");
  return Error::success();
}

/// A maker's key never goes to somebody else's machine.
Error Server::chooseKey(bool isTrusted) {
  key = sys::Process::GetEnv("KGEN_API_KEY").value_or("");
  if (key.empty() && isTrusted)
    key = sys::Process::GetEnv(protocol->keyVariable).value_or("");
  key = StringRef(key).trim().str();
  if (!all_of(key, isPrint))
    return badInput("the API key has a character that cannot be sent");
  if (!key.empty())
    request.headers.push_back(protocol->keyPrefix.str() + key);
  return Error::success();
}

/// Servers quote a key that they reject.
std::string Server::hideKey(StringRef text) const {
  return key.size() < shortestSecret ? text.str()
                                     : join(split(text, key), "[key]");
}

Expected<HttpResponse> Server::send(const Chat &chat) {
  json::Object body = protocol->writeRequest(chat);
  body["model"] = makePrintable(options.name);
  body[tokensField] = options.replyTokens;
  if (!takesSchema)
    body.erase(protocol->schemaField);
  request.body = printJson(std::move(body));
  return post(request, shouldStop);
}

/// Gives up a field that the server has rejected by name.
bool Server::adaptTo(const HttpResponse &response) {
  StringRef body = response.body;
  if (response.status != 400)
    return false;
  if (tokensField == "max_tokens" && body.contains("max_completion_tokens")) {
    tokensField = "max_completion_tokens";
    return true;
  }
  bool blamesSchema = body.contains(protocol->schemaField) ||
                      body.contains("schema") || body.contains("output format");
  return blamesSchema && std::exchange(takesSchema, false);
}

static bool isWorthRetrying(const HttpResponse &response) {
  // OpenAI sends 429 for an account that is out of money too.
  if (response.status == 429)
    return !StringRef(response.body).contains("insufficient_quota");
  return is_contained({0, 408, 409}, response.status) || response.status >= 500;
}

/// Backs off exponentially, with jitter. False if it is not to be tried again.
bool Server::pause(const HttpResponse &response, int64_t failures) const {
  auto asked = static_cast<double>(response.retryAfter);
  if (!isWorthRetrying(response) || failures >= options.retries ||
      asked > longestPauseSeconds)
    return false;
  double jitter = 0.75 + sys::Process::GetRandomNumber() % 256 / 1024.0;
  double own =
      std::min(firstPauseSeconds * std::exp2(failures), longestPauseSeconds);
  auto end = std::chrono::steady_clock::now() +
             Worker::Seconds(std::max(own * jitter, asked));
  for (; std::chrono::steady_clock::now() < end;
       std::this_thread::sleep_for(20ms))
    if (shouldStop && shouldStop())
      return false;
  return true;
}

Expected<Reply> Server::read(const HttpResponse &response) const {
  if (response.status == 0)
    return missing(response.body);
  std::optional<json::Value> body =
      expectedToOptional(parseJson(response.body));
  const json::Object *object = body ? body->getAsObject() : nullptr;
  if (object && response.status == 200)
    if (std::optional<Reply> reply = protocol->readReply(*object))
      return Reply{hideKey(reply->text), reply->ending};

  StringRef message = response.body;
  if (const json::Object *error = object ? object->getObject("error") : nullptr)
    message = error->getString("message").value_or(message);
  return missing(formatv("HTTP status {0}{1}: {2}", response.status,
                         response.status == 200 ? ", but no reply" : "",
                         makePrintable(hideKey(message), 300)));
}

Expected<Reply> Server::exchange(const Chat &chat) {
  for (int64_t failures = 0;;) {
    Expected<HttpResponse> response = send(chat);
    if (!response)
      return response.takeError();
    if (!adaptTo(*response) && !pause(*response, failures++))
      return read(*response);
  }
}

Expected<Reply> Server::reply(const Chat &chat) {
  Expected<Reply> reply = exchange(chat);
  if (!reply)
    return withContext("the model at " + request.url + " did not answer",
                       reply.takeError());
  return reply;
}

ModelOrError connectToServer(const ModelOptions &options,
                             StopRequest shouldStop) {
  auto server = std::make_unique<Server>(options, std::move(shouldStop));
  if (Error error = server->configure())
    return error;
  return server;
}

} // namespace kgen
