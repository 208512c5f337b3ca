#include "Prompts.h"

#include "KGen/Support/ForeignText.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using mlir::kgen::Choice;

namespace kgen {

constexpr size_t mostKernelBytes = 24 << 10;
constexpr size_t mostTrialsShown = 40;
/// OpenAI limits the total length of a longer enumeration.
constexpr size_t mostEnumerated = 250;
constexpr int64_t mostChanges = 4, mostSentenceLength = 80;

constexpr StringLiteral role =
    "You tune schedules for KGen, a kernel compiler. A schedule changes only "
    "the speed of a kernel. Each proposal is compiled, checked and timed.";

/// By the family of choices that each explains.
constexpr std::pair<StringLiteral, StringLiteral> meanings[] = {
    {"tile", "elements of a dimension in one tile"},
    {"threads", "threads along a dimension; 32 to 1024 in a block"},
    {"vectors", "consecutive elements a thread; 16 bytes move fastest"},
    {"warps", "warps along a dimension"},
    {"serial", "1 makes one work item walk all tiles of the dimension"},
    {"split", "parallel parts of a reduction, which another kernel merges"},
    {"team", "blocks of a cluster that share the threads"},
    {"rows", "the dimension of the accumulator's rows"},
    {"warpgroups", "each takes a multiple of 64 of the tile's rows"},
    {"ping_pong", "1 makes 2 warpgroups take whole tiles in turn"},
    {"stages", "slots of the ring in shared memory; 0 is as many as fit"},
    {"blocks", "blocks that stride over the work items; 0 is one for each"},
    {"along", "the dimension of band, cluster and descending"},
    {"band", "neighbouring items that run together, to share the cache"},
    {"cluster", "blocks that fetch a shared operand once"},
    {"descending", "1 starts with the last items"},
    {"stream",
     "1 deals out the sums of the last wave evenly among the blocks"}};

/// The steps' own definitions, so that the model learns of every new one.
#pragma clang diagnostic ignored "-Wc23-extensions"
constexpr unsigned char stepDefinitions[] = {
#embed "../../include/KGen/Schedule/ScheduleOps.td"
};

static std::string describeProblem(const Space &space) {
  const mlir::kgen::Target &target = space.getTarget();
  std::string limits =
      target.isGpu
          ? formatv("{0} multiprocessors, each with 65536 registers; at most "
                    "255 registers a thread and {1} bytes of shared memory a "
                    "block",
                    target.multiprocessors, target.sharedBytes)
                .str()
          : formatv("{0} cores; a tile should fit 16 registers of 8 floats",
                    target.multiprocessors)
                .str();
  return formatv("The kernels, in MLIR's Linalg. f32<m, n> is a tensor over "
                 "the dimensions m and n.\n{0}\nThe target is {1}: {2}.\n\n"
                 "The heuristic's schedule:\n{3}",
                 makePrintable(space.abridgeKernels(), mostKernelBytes),
                 target.name, limits, space.getHeuristic());
}

static std::string describeTrials(const TuneProgress &progress) {
  const Space &space = progress.space;
  std::string text = "\nTrials so far, as changes to that schedule:\n";
  for (const Trial &trial : progress.trials) {
    if (&trial != progress.trials.begin() && &trial != &progress.best &&
        &trial < progress.trials.take_back(mostTrialsShown).begin())
      continue;
    std::string changes = mlir::kgen::describe(
        space.compare(space.getHeuristic(), trial.schedule));
    text +=
        formatv("- {0}: {1}\n", changes.empty() ? trial.description : changes,
                describeOutcome(trial));
  }
  if (progress.best.schedule != space.getHeuristic())
    text += "\nThe best schedule so far:\n" + progress.best.schedule;
  return text;
}

static std::string describeChoices(ChoiceList choices) {
  std::string text = "\nThe best schedule's choices, with other values:\n";
  for (const Choice &choice : choices)
    text += formatv("{0}={1} ({2})\n", choice.name, choice.value,
                    join(choice.alternatives, " "));
  for (auto [family, meaning] : meanings)
    if (any_of(choices, [&](const Choice &choice) {
          return choice.getFamily() == family;
        }))
      text += formatv("{0}: {1}\n", family, meaning);
  return text;
}

/// Strict schemas must require every member, and forbid others.
static json::Value getObjectSchema(json::Object members) {
  std::vector<std::string> names;
  for (const auto &member : members)
    names.push_back(member.first.str());
  sort(names);
  return json::Object{{"type", "object"},
                      {"properties", std::move(members)},
                      {"required", names},
                      {"additionalProperties", false}};
}

static json::Value getListSchema(json::Value item, int64_t least,
                                 int64_t most) {
  return json::Object{{"type", "array"},
                      {"items", std::move(item)},
                      {"minItems", least},
                      {"maxItems", most}};
}

static json::Value getSentenceSchema() {
  return json::Object{{"type", "string"}, {"maxLength", mostSentenceLength}};
}

static json::Value getChangeSchema(ChoiceList choices) {
  std::vector<std::string> changes;
  for (const Choice &choice : choices)
    for (const std::string &value : choice.alternatives)
      changes.push_back(choice.name + "=" + value);
  json::Object schema{{"type", "string"}};
  if (changes.size() <= mostEnumerated)
    schema["enum"] = changes;
  return schema;
}

Chat askForChanges(const TuneProgress &progress, ChoiceList choices,
                   StringRef instruction, int64_t count) {
  std::string request =
      formatv("\n{0}\nMake {1} proposal(s). Each changes 1 to {2} "
              "choices of the best schedule. Answer with JSON alone:\n",
              instruction, count, mostChanges);
  request += R"({"proposals": [{"changes": ["NAME=VALUE"], "reason": "why"}]})";
  json::Value proposal = getObjectSchema(json::Object{
      {"changes", getListSchema(getChangeSchema(choices), 1, mostChanges)},
      {"reason", getSentenceSchema()}});
  return {role.str(),
          {describeProblem(progress.space) + describeTrials(progress) +
           describeChoices(choices) + request},
          getObjectSchema(json::Object{
              {"proposals", getListSchema(proposal, count, count)}})};
}

Chat askForTransform(const TuneProgress &progress, StringRef instruction,
                     int64_t count) {
  StringRef definitions = toStringRef(ArrayRef(stepDefinitions));
  std::string steps =
      formatv("\nA sequence may hold only {0} and transform.yield. Their "
              "definitions:\n{1}",
              join(progress.space.getSteps(), ", "),
              definitions.substr(definitions.find("\ndef ")));
  std::string request =
      formatv("\n{0}\nWrite up to {1} schedules, each whole and in a code "
              "fence of its own that starts with a // comment on its idea.",
              instruction, count);
  return {role.str(),
          {describeProblem(progress.space) + steps + describeTrials(progress) +
           request}};
}

Chat askForPlan(const TuneProgress &progress, ChoiceList choices,
                int64_t count) {
  std::string request = formatv(
      "\nThink of what limits the speed, and plan up to {0} steps for the {1} "
      "trials that are left: each a short sentence on what to change. Plan "
      "none if nothing is left to gain. Answer with JSON alone:\n",
      count, progress.trialsLeft);
  request += R"({"plan": ["first step", "second step"]})";
  // Whether anything is left cannot be judged before anything is timed.
  bool mayStop = progress.trials.size() > 1 && progress.best.seconds > 0;
  return {role.str(),
          {describeProblem(progress.space) + describeTrials(progress) +
           describeChoices(choices) + request},
          getObjectSchema(json::Object{
              {"plan", getListSchema(getSentenceSchema(), !mayStop, count)}})};
}

} // namespace kgen
