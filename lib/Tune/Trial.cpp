#include "KGen/Tune/Trial.h"

#include "KGen/Measure/Report.h"
#include "KGen/Support/ForeignText.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace kgen {

/// In the order of the enumerators.
constexpr StringLiteral outcomes[] = {"proposed", "refused", "duplicate",
                                      "wrong", "measured"};

static StringRef getName(Trial::Outcome outcome) {
  return outcomes[static_cast<int>(outcome)];
}

std::string describeOutcome(const Trial &trial) {
  if (trial.outcome != Trial::Outcome::Measured)
    return (getName(trial.outcome) + (trial.fault.empty() ? "" : ": ") +
            StringRef(trial.fault).split('\n').first)
        .str();
  std::string text = formatQuantity(trial.seconds, "s");
  if (trial.share > 0)
    text += formatv(", {0:P0} of the limit", trial.share);
  for (const KernelUse &kernel : trial.kernels) {
    if (kernel.registers == 0)
      continue;
    text += formatv("; {0} registers, {1} KB shared, {2:F1} waves",
                    kernel.registers, divideCeil(kernel.sharedBytes, 1024),
                    kernel.waves);
    if (kernel.spillBytes > 0)
      text += formatv(", {0} bytes spilled", kernel.spillBytes);
  }
  return text;
}

json::Value toJSON(const KernelUse &kernel) {
  return json::Object{
      {"name", kernel.name},           {"blocks", kernel.blocks},
      {"threads", kernel.threads},     {"shared_bytes", kernel.sharedBytes},
      {"registers", kernel.registers}, {"spill_bytes", kernel.spillBytes},
      {"waves", kernel.waves}};
}

bool fromJSON(const json::Value &value, KernelUse &kernel, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("name", kernel.name) &&
         object.map("blocks", kernel.blocks) &&
         object.map("threads", kernel.threads) &&
         object.map("shared_bytes", kernel.sharedBytes) &&
         object.map("registers", kernel.registers) &&
         object.map("spill_bytes", kernel.spillBytes) &&
         object.map("waves", kernel.waves);
}

json::Value toJSON(const Trial &trial) {
  return json::Object{
      {"description", trial.description},  {"schedule", trial.schedule},
      {"outcome", getName(trial.outcome)}, {"fault", trial.fault},
      {"seconds", trial.seconds},          {"share", trial.share},
      {"kernels", trial.kernels}};
}

bool fromJSON(const json::Value &value, Proposal &proposal, json::Path path) {
  json::ObjectMapper object(value, path);
  if (!object || !object.map("schedule", proposal.schedule) ||
      !object.mapOptional("description", proposal.description))
    return false;
  proposal.description = makePrintable(proposal.description);
  return true;
}

bool fromJSON(const json::Value &value, Trial &trial, json::Path path) {
  json::ObjectMapper object(value, path);
  std::string outcome = getName(Trial::Outcome::Proposed).str();
  if (!fromJSON(value, static_cast<Proposal &>(trial), path) ||
      !object.mapOptional("outcome", outcome) ||
      !object.mapOptional("fault", trial.fault) ||
      !object.mapOptional("seconds", trial.seconds) ||
      !object.mapOptional("share", trial.share) ||
      !object.mapOptional("kernels", trial.kernels))
    return false;
  if (!is_contained(outcomes, outcome)) {
    path.field("outcome").report("unknown outcome");
    return false;
  }
  trial.outcome = Trial::Outcome(find(outcomes, outcome) - outcomes);
  trial.fault = makePrintable(trial.fault, 2000);
  return true;
}

} // namespace kgen
