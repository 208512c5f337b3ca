// The result of tuning, for people and for programs.

#include "KGen/Measure/Report.h"
#include "KGen/Tune/Tuner.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace kgen {

void printReport(const TuneResult &result, raw_ostream &os,
                 StringRef baseline) {
  auto start = [&](StringRef label) -> raw_ostream & {
    return os << left_justify(label, 12);
  };
  start("operator") << result.sizes.name;
  for (const auto &[name, size] : result.sizes.axes)
    os << ' ' << name << '=' << size;
  os << '\n';
  start("device") << (result.device.empty() ? "none" : result.device)
                  << ", target " << result.target.name << '\n';
  start("trials") << formatv("{0} in {1} round(s) and {2:F1} s; {3}\n",
                             result.usedTrials, result.usedRounds,
                             result.usedSeconds, result.ending);
  if (result.device.empty())
    return;

  StringRef label = "steps";
  for (const Step &step : result.steps)
    start(std::exchange(label, "")) << formatv(
        "{0} -> {1}, {2:F2}x: {3}\n", formatQuantity(step.oldSeconds, "s"),
        formatQuantity(step.newSeconds, "s"), step.oldSeconds / step.newSeconds,
        step.description);
  start("total") << formatQuantity(result.heuristicSeconds, "s");
  if (result.steps.empty())
    os << "; nothing beat " << baseline << " beyond the noise\n";
  else
    os << formatv(" -> {0}, {1:F2}x over {2}\n",
                  formatQuantity(result.bestSeconds, "s"), result.getSpeedup(),
                  baseline);
  start("parameters") << mlir::kgen::describe(result.parameters) << '\n';
  os << '\n' << result.best.schedule;
}

json::Value toJSON(const Step &step) {
  return json::Object{{"description", step.description},
                      {"schedule", step.schedule},
                      {"old_seconds", step.oldSeconds},
                      {"new_seconds", step.newSeconds},
                      {"gain", step.oldSeconds / step.newSeconds}};
}

bool fromJSON(const json::Value &value, Step &step, json::Path path) {
  json::ObjectMapper object(value, path);
  return fromJSON(value, static_cast<Proposal &>(step), path) &&
         object.map("old_seconds", step.oldSeconds) &&
         object.map("new_seconds", step.newSeconds) && step.newSeconds > 0;
}

json::Value toJSON(const TuneResult &result) {
  json::Object axes, parameters;
  for (const auto &[name, size] : result.sizes.axes)
    axes[name] = size;
  for (const auto &[name, value] : result.parameters)
    if (int64_t number = 0; to_integer(value, number, 10))
      parameters[name] = number;
    else
      parameters[name] = value;
  return json::Object{{"name", result.sizes.name},
                      {"axes", std::move(axes)},
                      {"device", result.device},
                      {"target", result.target.name},
                      {"schedule", result.best.schedule},
                      {"parameters", std::move(parameters)},
                      {"kernels", result.best.kernels},
                      {"heuristic_seconds", result.heuristicSeconds},
                      {"seconds", result.bestSeconds},
                      {"speedup", result.getSpeedup()},
                      {"steps", result.steps},
                      {"trials", result.trials},
                      {"used", json::Object{{"trials", result.usedTrials},
                                            {"rounds", result.usedRounds},
                                            {"seconds", result.usedSeconds}}},
                      {"ending", result.ending}};
}

} // namespace kgen
