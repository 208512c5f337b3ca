// The Model Context Protocol over standard input and output: one JSON-RPC
// message a line. Revisions up to 2025-11-25 agree on a version in
// `initialize`; since 2026-07-28 each request names its own in `_meta`.

#include "KGen/Runtime/Error.h"
#include "KGen/Serve/Listener.h"
#include "KGen/Support/ForeignText.h"
#include "KGen/Version.h"
#include "McpTools.h"
#include "llvm/Support/ThreadPool.h"

#include <atomic>
#include <mutex>
#include <poll.h>
#include <unistd.h>

using namespace llvm;
using namespace kgen;
using namespace kgen::serve;

/// The newest first. 2025-03-26 is missing, as it alone demands batches.
constexpr StringLiteral handshakeVersions[] = {"2025-11-25", "2025-06-18",
                                               "2024-11-05"};
constexpr StringLiteral statelessVersion = "2026-07-28";
constexpr StringLiteral versionKey = "io.modelcontextprotocol/protocolVersion",
                        clientKey =
                            "io.modelcontextprotocol/clientCapabilities",
                        serverKey = "io.modelcontextprotocol/serverInfo";

constexpr size_t mostCalls = 16, mostResultBytes = 96 << 10;
constexpr int inputPollMilliseconds = 100;

namespace {
enum Code {
  ParseError = -32700,
  InvalidRequest = -32600,
  MethodNotFound = -32601,
  InvalidParams = -32602,
  UnsupportedVersion = -32022
};

/// A request that awaits its answer.
struct Question {
  json::Value id;
  json::Object params;
  bool isStateless = false;

  const json::Value *findMeta(StringRef key) const {
    const json::Object *meta = params.getObject("_meta");
    return meta ? meta->get(key) : nullptr;
  }
};

class McpServer {
public:
  explicit McpServer(const ServeOptions &options) : options(options) {}
  ~McpServer() { isClosed = true; }

  void receive(StringRef line);

private:
  void dispatch(StringRef method, Question question);
  void queueCall(Question question);
  void call(const McpTool &tool, const Question &question);
  bool isWanted(const json::Value &id);
  bool withdraw(const json::Value &id);

  void send(json::Object message);
  void answer(const Question &question, json::Object result);
  void refuse(json::Value id, Code code, const Twine &text,
              json::Object data = json::Object());

  const ServeOptions &options;
  std::atomic<bool> isClosed = false;
  std::mutex outputMutex, callsMutex;
  /// The IDs of the calls that are neither answered nor cancelled.
  std::vector<json::Value> calls;
  /// One call at a time, so that none disturbs another's times.
  StdThreadPool runner{hardware_concurrency(1)};
};
} // namespace

static json::Object describeServer() {
  return json::Object{
      {"name", "kgen"}, {"title", "KGen"}, {"version", KGEN_VERSION}};
}

static json::Object introduce() {
  return json::Object{{"capabilities", json::Object{{"tools", json::Object()}}},
                      {"instructions", getMcpInstructions()}};
}

static json::Array listVersions() {
  json::Array versions{statelessVersion};
  for (StringRef version : handshakeVersions)
    versions.push_back(version);
  return versions;
}

/// A client that asks for another version is likelier to know an older one.
static StringRef agreeOnVersion(StringRef wanted) {
  for (StringRef version : handshakeVersions)
    if (version <= wanted)
      return version;
  return handshakeVersions[0];
}

static json::Object markCacheable(json::Object result) {
  result["ttlMs"] = 0;
  result["cacheScope"] = "private";
  return result;
}

void McpServer::send(json::Object message) {
  message["jsonrpc"] = "2.0";
  std::scoped_lock lock(outputMutex);
  outs() << json::Value(std::move(message)) << '\n';
  outs().flush();
  if (outs().has_error())
    isClosed = true;
  outs().clear_error();
}

void McpServer::answer(const Question &question, json::Object result) {
  if (question.isStateless) {
    result["resultType"] = "complete";
    result["_meta"] = json::Object{{serverKey, describeServer()}};
  }
  send(json::Object{{"id", question.id}, {"result", std::move(result)}});
}

void McpServer::refuse(json::Value id, Code code, const Twine &text,
                       json::Object data) {
  json::Object error{{"code", static_cast<int>(code)},
                     {"message", makePrintable(text.str())}};
  if (!data.empty())
    error["data"] = std::move(data);
  send(json::Object{{"id", std::move(id)}, {"error", std::move(error)}});
}

void McpServer::receive(StringRef line) {
  if (line.size() > mostRequestBytes)
    return refuse(nullptr, InvalidRequest,
                  "a message may have " + Twine(mostRequestBytes) + " bytes");
  if (line.trim().empty())
    return;
  Expected<json::Value> value = parseJson(line);
  if (!value)
    return refuse(nullptr, ParseError, toString(value.takeError()));
  const json::Object *message = value->getAsObject();
  if (!message)
    return refuse(nullptr, InvalidRequest, "a message must be one object");
  // We ask nothing, so no response is for us.
  if (message->get("result") || message->get("error"))
    return;

  const json::Value *id = message->get("id");
  std::optional<StringRef> method = message->getString("method");
  const json::Object *params = message->getObject("params");
  if (id && !id->getAsString() && !id->getAsInteger())
    return refuse(nullptr, InvalidRequest, "an id is a string or an integer");
  if (!method || message->getString("jsonrpc") != "2.0")
    return refuse(id ? *id : nullptr, InvalidRequest,
                  "a request needs \"jsonrpc\": \"2.0\" and a method");
  if (id)
    return dispatch(*method, {*id, params ? *params : json::Object()});
  if (*method == "notifications/cancelled" && params)
    if (const json::Value *cancelled = params->get("requestId"))
      withdraw(*cancelled);
}

void McpServer::dispatch(StringRef method, Question question) {
  const json::Value *version = question.findMeta(versionKey);
  if (version && version->getAsString() != statelessVersion)
    return refuse(
        question.id, UnsupportedVersion, "unsupported protocol version",
        json::Object{{"supported", listVersions()}, {"requested", *version}});
  if (version && !question.findMeta(clientKey))
    return refuse(question.id, InvalidParams, "_meta lacks " + clientKey);
  question.isStateless = version || method == "server/discover";

  if (method == "tools/call")
    return queueCall(std::move(question));
  if (method == "tools/list") {
    json::Object result{
        {"tools", json::Array(map_range(getMcpTools(), [](const McpTool &tool) {
           return tool.describe();
         }))}};
    return answer(question, version ? markCacheable(result) : result);
  }
  if (method == "server/discover") {
    json::Object result = markCacheable(introduce());
    result["supportedVersions"] = listVersions();
    return answer(question, result);
  }
  if (method == "initialize" && !version) {
    json::Object result = introduce();
    result["protocolVersion"] = agreeOnVersion(
        question.params.getString("protocolVersion").value_or(""));
    result["serverInfo"] = describeServer();
    return answer(question, result);
  }
  if (method == "ping" && !version)
    return answer(question, json::Object());
  refuse(question.id, MethodNotFound, "there is no method '" + method + "'");
}

bool McpServer::isWanted(const json::Value &id) {
  std::scoped_lock lock(callsMutex);
  return !isClosed && !options.isEnding() && is_contained(calls, id);
}

bool McpServer::withdraw(const json::Value &id) {
  std::scoped_lock lock(callsMutex);
  return std::erase(calls, id) > 0;
}

static json::Object makeToolResult(Expected<std::string> outcome) {
  bool isError = !outcome;
  std::string text = outcome ? *outcome : toString(outcome.takeError());
  json::Object content{{"type", "text"},
                       {"text", makePrintable(text, mostResultBytes)}};
  return json::Object{{"content", json::Array{std::move(content)}},
                      {"isError", isError}};
}

void McpServer::queueCall(Question question) {
  StringRef name = question.params.getString("name").value_or("");
  const McpTool *tool = find_if(
      getMcpTools(), [&](const McpTool &each) { return each.name == name; });
  if (tool == getMcpTools().end())
    return refuse(question.id, InvalidParams,
                  "there is no tool '" + name + "'");
  std::scoped_lock lock(callsMutex);
  if (calls.size() == mostCalls)
    return answer(question, makeToolResult(missing(
                                Twine(mostCalls) +
                                " calls are unanswered; wait for them first")));
  calls.push_back(question.id);
  runner.async([this, tool, question] { call(*tool, question); });
}

void McpServer::call(const McpTool &tool, const Question &question) {
  Watch watch{[&] { return !isWanted(question.id); }};
  if (watch.shouldStop())
    return;
  if (const json::Value *token = question.findMeta("progressToken"))
    watch.onLine = [this, token, count = 0](StringRef line) mutable {
      send(json::Object{{"method", "notifications/progress"},
                        {"params", json::Object{{"progressToken", *token},
                                                {"progress", ++count},
                                                {"message", line.trim()}}}});
    };
  // Bad arguments are the tool's error, so that the assistant gets to see it.
  const json::Value *arguments = question.params.get("arguments");
  Expected<Request> request = Request::read(
      arguments ? *arguments : json::Object(), tool.required, tool.optional);
  json::Object result = makeToolResult(
      request ? tool.call(*request, options, watch) : request.takeError());
  if (!watch.shouldStop() && withdraw(question.id))
    answer(question, std::move(result));
}

void kgen::serveMcp(const ServeOptions &options) {
  McpServer server(options);
  std::string line;
  std::array<char, 1 << 16> piece;
  while (!options.isEnding()) {
    pollfd watched{STDIN_FILENO, POLLIN, 0};
    if (poll(&watched, 1, inputPollMilliseconds) <= 0)
      continue;
    ssize_t count = read(STDIN_FILENO, piece.data(), piece.size());
    if (count <= 0)
      return;
    for (char each : StringRef(piece.data(), count))
      if (each == '\n')
        server.receive(std::exchange(line, ""));
      else if (line.size() <= mostRequestBytes)
        line += each;
  }
}
