// kgen-define: turns flags into a search, and a request into a definition.

#include "CudaFlags.h"
#include "KGen/CAPI/Tools.h"
#include "KGen/Define/Define.h"
#include "KGen/Define/Layout.h"
#include "KGen/Model/Flags.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Files.h"
#include "KGen/Support/Encoding.h"
#include "KGen/Support/ForeignText.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"

#include <iostream>

using namespace llvm;
using namespace ::kgen;

constexpr size_t mostTextBytes = 1 << 20;
constexpr int64_t mostRounds = 100;

namespace {
struct DefineFlags : CommonFlags {
  DefineFlags();

  cl::list<std::string> strayWords{cl::Positional, own};
  Flag<bool> search{"search", own, cl::desc("Only search")};
  Flag<int64_t> hits{"hits", own, cl::init(SearchOptions().hits),
                     cl::desc("How many hits to show (default: 5)")};
  cl::list<std::string> sources{
      "source", own, cl::value_desc("folder|url"),
      cl::desc("Search this folder or git repository too; repeatable")};
  Flag<std::string> sourceList{
      "sources", own, cl::value_desc("file"),
      cl::desc("A list of more sources, or none (default: $KGEN_SOURCES, else "
               "~/.config/kgen/sources)")};
  Flag<std::string> index{
      "index", own, cl::value_desc("file"),
      cl::desc("The sources' index (default: ~/.cache/kgen/index.sqlite)")};
  cl::list<std::string> references{
      "reference", own, cl::value_desc("hit"),
      cl::desc("A hit's number or link, a name from the library, or none; "
               "repeatable (default: the best three)")};

  CudaFlags cuda{category, /*tunes=*/false};
  ModelFlags model{category};
  Flag<int64_t> rounds{
      "max-rounds", own, cl::init(Brief().rounds),
      cl::desc("The most definitions to ask the model for (default: 4)")};
  Flag<double> roundSeconds{
      "round-seconds", own, cl::init(ExamOptions().seconds),
      cl::desc("Stop checking a definition after this long (default: 300)")};

  Flag<std::string> function{"function", own, cl::value_desc("file.py:name"),
                             cl::desc("Check against this PyTorch function")};
  Flag<std::string> python{
      "python", own, cl::init(ExamOptions().python), cl::value_desc("program"),
      cl::desc("What runs the function (default: python3)")};
  Flag<std::string> sample{
      "sample", own, cl::value_desc("file"),
      cl::desc("Check against these inputs and outputs, as safetensors")};
  Flag<double> slack{"slack", own, cl::init(ExamOptions().slack),
                     cl::desc("The tolerance for the function and the sample, "
                              "in multiples of a kernel's (default: 2)")};

  Flag<std::string> output{"o", own, cl::value_desc("file"),
                           cl::desc("Write the definition, if it passes")};
  Flag<bool> quiet{"quiet", own, cl::desc("Show no progress")};
};

class Tool {
public:
  explicit Tool(const DefineFlags &flags);

  Error run();
  /// Prints all that `run` has not, whether it failed or not.
  void report(StringRef error);

private:
  Error define();
  Error defineFromFile();
  Error defineFromCuda();
  Error defineFromWords();
  Error offerClosest(ArrayRef<Hit> hits);
  Expected<std::vector<Hit>> askForReferences(const Found &found);
  void showHits();

  const DefineFlags &flags;
  Examiner examiner;
  Outcome outcome;
  bool hasShownHits = false;
};
} // namespace

DefineFlags::DefineFlags() {
  definition.setDescription("\"WORDS\" | - | DEFINITION.json | KERNEL.cu");
  definition.setNumOccurrencesFlag(cl::Optional);
  // A definition is the same for every target and schedule.
  for (cl::Option *unused : {&target, &schedule, &records})
    unused->removeArgument();
}

static Error checkFlags(const DefineFlags &flags) {
  if (!flags.strayWords.empty())
    return badInput("the request must be one argument; put it in quotes: \"" +
                    flags.definition + " " + join(flags.strayWords, " ") +
                    "\"");
  if (flags.rounds < 1 || flags.rounds > mostRounds)
    return badInput("--max-rounds must be from 1 to " + Twine(mostRounds));
  if (!flags.sample.empty() && !flags.inputs.empty())
    return badInput("--sample holds the inputs, so it takes no --inputs");
  if (flags.search && !(flags.output.empty() && flags.function.empty() &&
                        flags.sample.empty() && flags.references.empty()))
    return badInput(
        "--search cannot go with -o, --function, --sample or --reference");
  return checkDestination(flags.output,
                          {flags.definition, flags.inputs, flags.sample,
                           flags.sourceList, flags.index,
                           StringRef(flags.function).rsplit(':').first});
}

static SearchOptions getSearchOptions(const DefineFlags &flags) {
  return {.sources = {flags.sources.begin(), flags.sources.end()},
          .sourceList = flags.sourceList,
          .index = flags.index,
          .hits = flags.hits,
          .ids = {flags.references.begin(), flags.references.end()}};
}

static ExamOptions getExamOptions(const DefineFlags &flags) {
  constexpr StringLiteral devices[] = {"", "gpu", "cpu", "emulator"};
  return {.device = devices[static_cast<int>(flags.device.getValue())].str(),
          .axes = {flags.axes.begin(), flags.axes.end()},
          .seed = flags.seed,
          .inputs = flags.sample.empty() ? flags.inputs : flags.sample,
          .isSample = !flags.sample.empty(),
          .function = flags.function,
          .python = flags.python,
          .slack = flags.slack,
          .seconds = flags.roundSeconds};
}

/// A sentence may end in a file's name too.
static bool namesFile(StringRef argument, StringRef extension) {
  return argument.ends_with_insensitive(extension) &&
         (!argument.contains(' ') || sys::fs::exists(argument));
}

static std::string readRequest(StringRef argument) {
  if (argument != "-")
    return argument.str();
  std::string text(mostTextBytes, '\0');
  std::cin.read(text.data(), std::ssize(text));
  return decodeText(text.substr(0, std::cin.gcount()));
}

Tool::Tool(const DefineFlags &flags)
    : flags(flags), examiner(getExamOptions(flags)),
      outcome{.request = readRequest(flags.definition)} {}

void Tool::showHits() {
  if (!flags.json && !std::exchange(hasShownHits, true))
    printHits(outcome, outs());
  outs().flush();
}

Expected<std::vector<Hit>> Tool::askForReferences(const Found &found) {
  if (!flags.references.empty() || flags.json || flags.definition == "-" ||
      found.hits.empty() || !sys::Process::StandardInIsUserInput() ||
      !outs().is_displayed())
    return pickReferences(flags.references, found);
  while (true) {
    errs() << "References (numbers, none, or Enter for the best three): ";
    std::string line;
    std::getline(std::cin, line);
    SmallVector<StringRef> words;
    SplitString(line, words, " ,\t\r");
    auto references = pickReferences(to_vector_of<std::string>(words), found);
    if (references)
      return references;
    errs() << toString(references.takeError()) << '\n';
  }
}

/// Only the user's own truth is a reason to prefer a worse hit. A mistyped axis
/// would otherwise choose another operator.
Error Tool::offerClosest(ArrayRef<Hit> hits) {
  if (!flags.axes.empty() && flags.function.empty() && flags.sample.empty())
    hits = hits.drop_until(std::mem_fn(&Hit::isDefinition)).take_front();
  return defineByLibrary(hits, examiner, outcome);
}

Error Tool::defineFromWords() {
  if (Error error = checkRequest(outcome.request))
    return error;
  if (StringRef name = flags.definition;
      name.contains('.') && sys::fs::is_regular_file(name))
    return badInput("'" + name +
                    "' is a file, but no definition (.json) or CUDA kernel "
                    "(.cu); give words on standard input, with -");
  Found found;
  Error error = findSimilar(makePrintable(outcome.request, mostTextBytes),
                            getSearchOptions(flags), found);
  outcome.hits = found.hits;
  outcome.notes = found.notes;
  if (!error && found.hits.empty())
    outcome.notes.emplace_back("the search found nothing like the request");
  if (error || flags.search)
    return error;
  showHits();
  if (StringRef(outcome.request).contains("__global__"))
    outcome.notes.emplace_back(
        "the request's kernel was read as words; in a file KERNEL.cu it is "
        "lifted, and run beside the definition");

  auto model = openModel(flags.model.getOptions());
  if (!model)
    return model.takeError();
  if (!*model && flags.references.empty())
    return offerClosest(found.hits);
  Expected<std::vector<Hit>> references = askForReferences(found);
  if (!references)
    return references.takeError();
  if (!*model)
    return offerClosest(references->empty() ? found.hits : *references);

  Brief brief{.rounds = flags.rounds};
  if (!flags.quiet)
    brief.onProgress = [](StringRef line) { errs() << line << '\n'; };
  return defineByModel(**model, brief, *references, examiner, outcome);
}

Error Tool::defineFromFile() {
  if (flags.search)
    return badInput("--search needs words, not a file");
  std::string &text = outcome.authored.definition;
  if (Error error = readFile(flags.definition, mostTextBytes).moveInto(text))
    return error;
  outcome.origin = "file";
  if (Error error = examiner.describeDemands().takeError())
    return error;
  return examiner.examine(text, outcome.exam, flags.definition);
}

Error Tool::defineFromCuda() {
  if (flags.search)
    return badInput("--search needs words, not a file");
  Expected<LiftOptions> options = flags.cuda.read(flags);
  if (!options)
    return options.takeError();
  auto model = openModel(flags.model.getOptions());
  if (!model)
    return model.takeError();
  options->model = model->get();
  options->rounds = flags.rounds;
  // The emulator runs only KGen's own kernels.
  TuneOptions run{.device = flags.device == DeviceKind::Emulator
                                ? "cpu"
                                : getExamOptions(flags).device,
                  .seed = flags.seed,
                  .trialSeconds = flags.roundSeconds};
  if (!flags.quiet)
    run.onProgress = [](StringRef line) { errs() << line << '\n'; };
  if (Error error = examiner.describeDemands().takeError())
    return error;
  if (Error error = liftKernel(*options, run, outcome))
    return error;
  std::vector<Check> comparisons = outcome.exam.checks;
  Error error = examiner.examine(outcome.authored.definition, outcome.exam);
  outcome.exam.checks.insert(outcome.exam.checks.begin(), comparisons.begin(),
                             comparisons.end());
  return error;
}

Error Tool::define() {
  if (namesFile(flags.definition, ".cu"))
    return defineFromCuda();
  if (Error error = flags.cuda.checkUnused())
    return error;
  if (namesFile(flags.definition, ".json"))
    return defineFromFile();
  return defineFromWords();
}

Error Tool::run() {
  if (Error error = checkFlags(flags))
    return error;
  if (Error error = define(); error || flags.search)
    return error;
  if (outcome.exam.checks.size() == 1)
    outcome.notes.emplace_back(
        "nothing has checked that the definition is what you mean: read the "
        "example, or give --function or --sample");

  std::string &text = outcome.authored.definition;
  if (Error error = layOutDefinition(text, flags.axes).moveInto(text))
    return error;
  if (flags.output.empty())
    return Error::success();
  return replaceFile(flags.output, [&](raw_ostream &os) { os << text; });
}

void Tool::report(StringRef error) {
  showHits();
  if (flags.json)
    printJsonOutcome(outcome, error, outs());
  else
    printResult(outcome, outs());
  outs().flush();
}

int kgen_define_main(int argc, char **argv) {
  if (argc == 2 && argv[1] == examinerFlag)
    serveExaminer();
  cl::ResetCommandLineParser();
  DefineFlags flags;
  if (!flags.parse(argc, argv, "Finds or writes an operator's definition.\n"))
    return static_cast<int>(ErrorKind::BadInput);
  Tool tool(flags);
  Error error = tool.run();
  if (!error) {
    tool.report("");
    return 0;
  }
  Failure failure = takeFailure(std::move(error));
  tool.report(failure.text);
  return finish("kgen-define", make_error<Failure>(failure));
}
