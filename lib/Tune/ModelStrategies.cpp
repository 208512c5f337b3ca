// The strategies that ask a model. They differ in where its tasks come from.

#include "KGen/Support/ForeignText.h"
#include "Strategies.h"

#include <deque>

using namespace llvm;

namespace kgen {

constexpr int64_t proposalsPerTask = 4;
constexpr int64_t tasksPerPlan = 3;

namespace {

/// Makes a round of each task.
struct TaskList : Strategy {
  TaskList(Advisor advisor, std::deque<Task> tasks, int64_t mostProposals)
      : advisor(advisor), tasks(std::move(tasks)),
        mostProposals(mostProposals) {}

  Expected<std::optional<Round>>
  propose(const TuneProgress &progress) override {
    if (tasks.empty())
      return std::nullopt;
    Task task = std::move(tasks.front());
    tasks.pop_front();
    progress.remark("step: " + task.instruction);
    Round round;
    if (Error error = advisor
                          .propose(progress, task,
                                   std::min(mostProposals, progress.trialsLeft))
                          .moveInto(round.proposals))
      return error;
    return round;
  }

  Advisor advisor;
  std::deque<Task> tasks;
  int64_t mostProposals;
};

/// Plans again when its plan is used up, or was made for a schedule that has
/// since been beaten.
struct Autonomous : TaskList {
  explicit Autonomous(Advisor advisor)
      : TaskList(advisor, {}, proposalsPerTask) {}

  Expected<std::optional<Round>>
  propose(const TuneProgress &progress) override {
    if (tasks.empty() || plannedFor != progress.best.schedule) {
      Expected<std::vector<Task>> plan = advisor.plan(progress, tasksPerPlan);
      if (!plan)
        return plan.takeError();
      tasks.assign(plan->begin(), plan->end());
      plannedFor = progress.best.schedule;
    }
    return TaskList::propose(progress);
  }

  std::string plannedFor;
};

} // namespace

std::unique_ptr<Strategy> createAutonomous(Advisor advisor) {
  return std::make_unique<Autonomous>(advisor);
}

std::unique_ptr<Strategy> createOnePrompt(Advisor advisor) {
  return std::make_unique<TaskList>(
      advisor, std::deque<Task>{{"Cover the most promising schedules."}},
      INT64_MAX);
}

std::unique_ptr<Strategy> createExplicit(Advisor advisor,
                                         ArrayRef<std::string> steps) {
  std::deque<Task> tasks;
  for (const std::string &step : steps)
    tasks.push_back({makePrintable(step)});
  if (tasks.empty())
    tasks = {
        {"Choose the tile's sizes, to pad little and fill whole waves.",
         {"tile", "threads", "warpgroups", "rows"}},
        {"Share the tile out among threads or warpgroups.",
         {"threads", "vectors", "team", "warps", "warpgroups", "ping_pong"}},
        {"Keep enough loads in flight.", {"stages", "vectors", "tile"}},
        {"Fill the machine.", {"split", "blocks", "serial", "stream"}},
        {"Order the work items so that they share the cache.",
         {"along", "band", "cluster", "descending"}},
        {"Combine the changes that have helped."}};
  return std::make_unique<TaskList>(advisor, tasks, proposalsPerTask);
}

} // namespace kgen
