// What the page's scripts may ask of the server, and the server's life.

#include "Flows.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Serve/Listener.h"
#include "KGen/Support/ForeignText.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Errno.h"

#include <dlfcn.h>
#include <semaphore>
#include <thread>

using namespace llvm;
using namespace kgen;
using namespace kgen::serve;
using namespace std::chrono_literals;

constexpr ptrdiff_t mostCompilations = 3;
constexpr auto longestCompilation = 120s;
constexpr size_t tokenBytes = 16, mostReasonBytes = 16 << 10;

namespace {
class Api {
public:
  Api(const ServeOptions &options, History history)
      : options(options), flows(options),
        jobs(std::move(history), options.isEnding) {}

  ApiResponse answer(const ApiRequest &request);

private:
  ApiResponse start(StringRef kind, StringRef body);
  ApiResponse emit(const Job &job, StringRef stage);

  const ServeOptions &options;
  std::counting_semaphore<> compilations{mostCompilations};
  Flows flows;
  Jobs jobs;
};
} // namespace

static ApiResponse give(const json::Value &value, int status = 200) {
  return {status, printJson(value)};
}

static ApiResponse refuse(int status, StringRef reason) {
  return give(json::Object{{"error", makePrintable(reason, mostReasonBytes)}},
              status);
}

static ApiResponse refuse(int status, Error error) {
  return refuse(status, toString(std::move(error)));
}

/// A run's line in the history.
static json::Value summarize(const Job &run) {
  auto getFirst = [&](std::initializer_list<StringRef> paths) -> json::Value {
    for (StringRef path : paths)
      if (json::Value value = run.get(path); value != nullptr)
        return value;
    return nullptr;
  };
  return json::Object{{"id", run.get("id")},
                      {"created", run.get("created")},
                      {"state", run.get("state")},
                      {"device", run.get("request.device")},
                      {"name", getFirst({"check.name", "tuning.name"})},
                      {"seconds", getFirst({"tuned.time.seconds.median",
                                            "heuristic.time.seconds.median",
                                            "tuning.seconds"})}};
}

ApiResponse Api::start(StringRef kind, StringRef body) {
  Expected<json::Value> request = parseJson(body);
  if (!request)
    return refuse(400,
                  withContext("the request is no JSON", request.takeError()));
  Expected<Jobs::Work> work = flows.prepare(kind, *request);
  if (!work)
    return refuse(400, work.takeError());
  auto job = jobs.submit(kind, std::move(*request), std::move(*work));
  return job ? give((*job)->read()) : refuse(429, job.takeError());
}

ApiResponse Api::emit(const Job &job, StringRef stage) {
  if (!compilations.try_acquire())
    return refuse(429, "other stages are being compiled; try again");
  scope_exit releaser([&] { compilations.release(); });
  auto deadline = std::chrono::steady_clock::now() + longestCompilation;
  Expected<std::string> code =
      flows.emit(job, stage, {[&] {
                   return options.isEnding() ||
                          std::chrono::steady_clock::now() > deadline;
                 }});
  if (!code)
    return refuse(422, code.takeError());
  return {200, std::move(*code), "application/octet-stream"};
}

ApiResponse Api::answer(const ApiRequest &request) {
  auto [head, tail] = StringRef(request.path).split('/');
  if (!request.isPost && request.path == "machine")
    return give(flows.describeMachine());
  if (!request.isPost && request.path == "runs")
    return give(json::Array(map_range(
        jobs.getRuns(), [](const auto &run) { return summarize(*run); })));
  if (request.isPost && head == "start")
    return start(tail, request.body);
  if (head != "jobs")
    return refuse(404, "there is no such request");

  auto [id, action] = tail.split('/');
  std::shared_ptr<Job> job = jobs.find(id);
  if (!job)
    return refuse(404, "there is no such job; has the server restarted?");
  if (!request.isPost && action.consume_front("stages/"))
    return emit(*job, action);
  if (request.isPost && action == "cancel") {
    jobs.cancel(*job);
  } else if (request.isPost && action == "forget") {
    if (Error error = jobs.forget(*job))
      return refuse(409, std::move(error));
  } else if (request.isPost || !action.empty()) {
    return refuse(404, "there is no such request");
  }
  return give(job->read());
}

static Expected<std::unique_ptr<Listener>> loadListener() {
  void *module = dlopen(findInstalled("lib/libKGenPage.so").c_str(), RTLD_NOW);
  void *create = module ? dlsym(module, "kgen_create_listener") : nullptr;
  if (!create)
    return missing(Twine("the page needs cpp-httplib, when KGen is built and "
                         "now; --mcp does not: ") +
                   dlerror());
  return std::unique_ptr<Listener>(
      reinterpret_cast<decltype(&kgen_create_listener)>(create)());
}

Error kgen::servePage(const ServeOptions &options, const PageOptions &page) {
  Expected<std::string> token = makeRandomName(tokenBytes);
  if (!token)
    return token.takeError();
  Expected<History> history = History::open(page.history);
  if (!history)
    return history.takeError();
  Api api(options, std::move(*history));

  Expected<std::unique_ptr<Listener>> listener = loadListener();
  if (!listener)
    return listener.takeError();
  int port =
      (*listener)->listen(page.port, *token, [&](const ApiRequest &request) {
        return api.answer(request);
      });
  if (port < 0)
    return missing("cannot listen at port " + Twine(page.port) + ": " +
                   sys::StrError() + "; --port 0 takes any that is free");
  outs() << "http://127.0.0.1:" << port << '/' << *token << "/\n";
  outs().flush();
  while (!options.isEnding())
    std::this_thread::sleep_for(50ms);
  return Error::success();
}
