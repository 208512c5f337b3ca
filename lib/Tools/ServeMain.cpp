// kgen-serve: turns flags into a server, and into the flags of its children.

#include "CommonFlags.h"
#include "KGen/CAPI/Tools.h"
#include "KGen/Compiler/Installation.h"
#include "KGen/Model/Flags.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Serve/Serve.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <atomic>
#include <csignal>

using namespace llvm;
using namespace ::kgen;

/// A fixed port lets the browser find its drafts again after a restart.
constexpr unsigned usualPort = 8754, lastPort = 65535;

static std::atomic<bool> isEnding;

namespace {
struct ServeFlags {
  cl::OptionCategory category{"Options"};
  cl::cat own{category};

  cl::opt<bool> mcp{"mcp", own,
                    cl::desc("Serve a coding assistant on standard input and "
                             "output, in place of the page")};
  cl::opt<unsigned> port{
      "port", own, cl::init(usualPort),
      cl::desc("The page's port, or 0 for any that is free (default: 8754)")};
  cl::opt<std::string> history{
      "history", own, cl::value_desc("folder"),
      cl::desc("Where the page's runs are kept, or none (default: "
               "~/.local/state/kgen/history)")};
  cl::opt<std::string> records{"records", own, cl::value_desc("file"),
                               cl::desc("The tuning records, or none")};

  cl::list<std::string> sources{
      "source", own, cl::value_desc("folder|url"),
      cl::desc("Search this folder or git repository too; repeatable")};
  cl::opt<std::string> sourceList{"sources", own, cl::value_desc("file"),
                                  cl::desc("A list of more sources, or none")};
  cl::opt<std::string> index{"index", own, cl::value_desc("file"),
                             cl::desc("The sources' index")};
  cl::list<std::string> clangArguments{
      "clang-arg", own, cl::value_desc("flag"),
      cl::desc("A flag for reading CUDA source; repeatable")};

  ModelFlags model{category};
  cl::opt<unsigned> rounds{
      "max-rounds", own,
      cl::desc("The most definitions to ask the model for (default: 4)")};
};
} // namespace

template <typename T>
static void passOn(const cl::opt<T> &flag, std::vector<std::string> &words) {
  if (flag.getNumOccurrences())
    words.push_back(formatv("--{0}={1}", flag.ArgStr, flag.getValue()));
}

static void passOn(const cl::list<std::string> &flag,
                   std::vector<std::string> &words) {
  for (const std::string &value : flag)
    words.push_back(formatv("--{0}={1}", flag.ArgStr, value));
}

static std::vector<std::string> getModelFlags(const ModelOptions &model) {
  if (!model.namesModel())
    return {};
  return {"--model=" + model.name,
          "--model-url=" + model.url,
          formatv("--model-seconds={0:F3}", model.seconds),
          formatv("--model-retries={0}", model.retries),
          formatv("--model-tokens={0}", model.replyTokens),
          "--transcript=" + model.transcript,
          "--replay=" + model.replay};
}

static ServeOptions getOptions(const ServeFlags &flags) {
  const ModelOptions &model = flags.model.getOptions();
  ServeOptions options{.modelName =
                           model.replay.empty() ? model.name : "replay",
                       .modelFlags = getModelFlags(model),
                       .isEnding = [] { return isEnding.load(); }};
  passOn(flags.sources, options.defineFlags);
  passOn(flags.sourceList, options.defineFlags);
  passOn(flags.index, options.defineFlags);
  passOn(flags.rounds, options.defineFlags);
  passOn(flags.clangArguments, options.clangFlags);
  passOn(flags.records, options.recordFlags);
  return options;
}

static std::string getHistoryFolder(const ServeFlags &flags) {
  if (!flags.history.empty())
    return flags.history == "none" ? "" : flags.history.getValue();
  SmallString<128> path(sys::Process::GetEnv("XDG_STATE_HOME").value_or(""));
  if (path.empty() && sys::path::home_directory(path))
    path += "/.local/state";
  return path.empty() ? "" : (path + "/kgen/history").str();
}

static Error run(const ServeFlags &flags) {
  const ModelOptions &model = flags.model.getOptions();
  if (flags.mcp && (flags.port.getNumOccurrences() || !flags.history.empty() ||
                    flags.rounds.getNumOccurrences() || model.namesModel()))
    return badInput("--mcp takes no --port, --history, --max-rounds or model, "
                    "since the assistant is the model");
  if (flags.mcp) {
    serveMcp(getOptions(flags));
    return Error::success();
  }
  if (flags.port > lastPort)
    return badInput("--port must be from 0 to " + Twine(lastPort));
  // It sends nothing, but finds what is wrong with the model's flags.
  if (Error error = openModel(model).takeError())
    return error;
  return servePage(getOptions(flags),
                   {static_cast<int>(flags.port), getHistoryFolder(flags)});
}

int kgen_serve_main(int argc, char **argv) {
  cl::ResetCommandLineParser();
  ServeFlags flags;
  cl::HideUnrelatedOptions(flags.category);
  cl::SetVersionPrinter(mlir::kgen::printVersion);
  if (!cl::ParseCommandLineOptions(
          argc, argv, "Serves KGen as a web page, or to a coding assistant.\n",
          &errs()))
    return static_cast<int>(ErrorKind::BadInput);
  for (int each : {SIGINT, SIGTERM, SIGHUP})
    std::signal(each, [](int) { isEnding = true; });
  std::signal(SIGPIPE, SIG_IGN);
  return finish("kgen-serve", run(flags));
}
