#include "KGen/Runtime/Error.h"
#include "Strategies.h"

using namespace llvm;

namespace kgen {

constexpr int64_t mostRepairs = 20;

const Trial *TuneProgress::find(StringRef schedule) const {
  const Trial *found = find_if(
      trials, [&](const Trial &trial) { return trial.schedule == schedule; });
  return found == trials.end() ? nullptr : found;
}

Expected<AdviceOptions> getAdviceOptions(StringRef answer, int64_t repairs) {
  if (answer != "json" && answer != "transform")
    return badInput("a model's answer is json or transform, not '" + answer +
                    "'");
  if (repairs < 0 || repairs > mostRepairs)
    return badInput("the repairs must be from 0 to " + Twine(mostRepairs));
  return AdviceOptions{answer == "transform", repairs};
}

Expected<std::unique_ptr<Strategy>>
createStrategy(const StrategyOptions &options, ChatModel *model) {
  StringRef name = options.name;
  if (name.empty())
    name = model ? "autonomous" : "search";
  bool needsModel =
      is_contained({"autonomous", "explicit", "one-prompt"}, name);
  if (!needsModel && name != "search" && name != "sweep")
    return badInput("there is no strategy '" + name +
                    "'; the choices are search, sweep, autonomous, explicit "
                    "and one-prompt");
  if (needsModel != (model != nullptr))
    return badInput("the strategy " + name +
                    (model ? " takes no model" : " needs a model"));
  if (!options.steps.empty() && name != "explicit")
    return badInput("only the strategy explicit takes steps");

  if (!model)
    return name == "search" ? createSearch() : createSweep(options.seed);
  Advisor advisor(*model, options.advice);
  if (name == "explicit")
    return createExplicit(advisor, options.steps);
  return name == "autonomous" ? createAutonomous(advisor)
                              : createOnePrompt(advisor);
}

namespace {
struct ListStrategy : Strategy {
  Expected<std::optional<Round>> propose(const TuneProgress &) override {
    return std::exchange(round, std::nullopt);
  }

  std::optional<Round> round;
};
} // namespace

std::unique_ptr<Strategy> createListStrategy(std::vector<Proposal> proposals) {
  auto strategy = std::make_unique<ListStrategy>();
  strategy->round = Round{std::move(proposals)};
  return strategy;
}

} // namespace kgen
