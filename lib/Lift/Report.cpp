// A tuned CUDA kernel, for people and for programs.

#include "KGen/Measure/Report.h"
#include "KGen/Lift/Lift.h"
#include "KGen/Support/ForeignText.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace kgen {

double TunedKernel::getSpeedup() const {
  return tuning.bestSeconds > 0 ? originalSeconds / tuning.bestSeconds : 0;
}

static StringRef describeOrigin(StringRef origin) {
  if (origin == "source")
    return "tuned as source";
  if (origin == "lifted")
    return "lifted with no model";
  return origin == "model" ? "defined by the model"
                           : "with the given definition";
}

void printReport(const TunedKernel &result, raw_ostream &os) {
  auto start = [&](StringRef label) -> raw_ostream & {
    return os << left_justify(label, 12);
  };
  start("kernel") << describeOrigin(result.origin) << '\n';
  start("original") << result.original << '\n';
  StringRef label = "compared at";
  for (const Check &check : result.checks)
    start(std::exchange(label, ""))
        << check.sizes << ": " << check.verdict << '\n';
  for (const std::string &note : result.notes)
    start("note") << makePrintable(note) << '\n';
  TuneResult tuning = result.tuning;
  tuning.best.schedule = makePrintable(tuning.best.schedule, SIZE_MAX);
  if (result.originalSeconds > 0)
    tuning.heuristicSeconds = result.originalSeconds;
  printReport(tuning, os,
              result.originalSeconds > 0 ? "your kernel" : "the heuristic");
  if (!result.definition.empty())
    os << '\n' << result.definition;
}

json::Value toJSON(const TunedKernel &result) {
  json::Value value = toJSON(result.tuning);
  json::Object &object = *value.getAsObject();
  bool isSource = result.origin == "source";
  object["origin"] = result.origin;
  object["definition"] = isSource ? json::Value(nullptr) : result.definition;
  object["source"] =
      isSource ? result.tuning.best.schedule : json::Value(nullptr);
  object["original"] = result.original;
  object["original_seconds"] = result.originalSeconds;
  object["speedup"] = result.getSpeedup();
  object["notes"] = result.notes;
  json::Array checks;
  for (const Check &check : result.checks)
    checks.push_back(json::Object{{"against", check.against},
                                  {"verdict", check.verdict},
                                  {"sizes", check.sizes}});
  object["checks"] = std::move(checks);
  return value;
}

} // namespace kgen
