#include "KGen/Measure/Report.h"

#include "KGen/Target/Accelerator.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <nlohmann/json.hpp>

using namespace llvm;
using mlir::kgen::KernelResources;
using Json = nlohmann::ordered_json;

namespace kgen {

double getPeakFlops(const DeviceFacts &device, unsigned operandBits) {
  double halfFlopsPerClock = device.computeCapability == 90   ? 4096
                             : device.computeCapability == 80 ? 2048
                                                              : 0;
  // Full float32 accuracy takes three tf32 products, each at half the rate.
  double factor = operandBits == 8    ? 2
                  : operandBits == 16 ? 1
                  : operandBits == 32 ? 1.0 / 6
                  : operandBits == 64 ? 1.0 / 16
                                      : 0;
  return factor * halfFlopsPerClock * device.clockHertz *
         static_cast<double>(device.processors);
}

static StringRef getName(Verdict verdict) {
  constexpr StringLiteral names[] = {"right", "inconclusive", "wrong"};
  return names[static_cast<int>(verdict)];
}

std::string formatQuantity(double value, StringRef unit) {
  constexpr StringLiteral prefixes[] = {"n", "u", "m", "", "k",
                                        "M", "G", "T", "P"};
  const StringLiteral *prefix = &prefixes[3];
  for (; value >= 1000 && prefix + 1 != std::end(prefixes); ++prefix)
    value /= 1000;
  for (; value > 0 && value < 1 && prefix != prefixes; --prefix)
    value *= 1000;
  return formatv("{0} {1}{2}", format("%.*f", value < 10 ? 2 : 1, value),
                 *prefix, unit);
}

static std::string formatCount(int64_t count, StringRef noun) {
  return formatv("{0:N} {1}{2}", count, noun, count == 1 ? "" : "s");
}

/// Starts a line of the report. An empty label continues the last one.
static raw_ostream &startLine(raw_ostream &os, StringRef label) {
  return os << left_justify(label, 10);
}

static void printProblem(const JobResult &result, raw_ostream &os) {
  startLine(os, "operator") << result.sizes.name;
  ListSeparator separator(" ");
  os << (result.sizes.axes.empty() ? "" : ", ");
  for (const auto &[name, size] : result.sizes.axes)
    os << separator << name << '=' << size;
  os << '\n';
  bool isGpu = result.program.target.isGpu;
  startLine(os, "device") << result.device.name << ", "
                          << formatCount(result.device.processors,
                                         isGpu ? "SM" : "core");
  if (isGpu)
    os << ", target " << result.program.target.name;
  os << '\n';
}

static void printProgram(const JobResult &result, raw_ostream &os) {
  const mlir::kgen::Program &program = result.program;
  startLine(os, "compiled")
      << formatCount(std::ssize(program.plan.launches), "kernel") << " in "
      << formatQuantity(result.compileTime.count(), "s") << '\n';
  for (const KernelResources &kernel : program.kernels) {
    startLine(os, "") << formatv("{0}: {1} registers", kernel.name,
                                 kernel.registers);
    if (kernel.spillBytes > 0)
      os << ", " << kernel.spillBytes << " bytes spilled";
    os << '\n';
  }

  // The choices, without the module and the handles around them.
  StringRef label = "schedule";
  for (StringRef line : split(program.schedule, '\n')) {
    StringRef step = line.split("transform.kgen.").second;
    if (!step.empty())
      startLine(os, std::exchange(label, ""))
          << step.rsplit(" : ").first << '\n';
  }
  auto isProduct = [](const Launch &launch) {
    return launch.kernel.starts_with(mlir::kgen::accel::kProductPrefix);
  };
  if (int64_t products = count_if(program.plan.launches, isProduct);
      !program.target.file.empty())
    startLine(os, label) << formatv(
        "{0} on the accelerator, {1} on the host; --explain says why\n",
        formatCount(products, "kernel"),
        std::ssize(program.plan.launches) - products);
  else if (program.schedule.empty())
    startLine(os, label) << "none: plain loops\n";
}

static void printCheck(const OutputCheck &check, raw_ostream &os) {
  const Comparison &comparison = check.comparison;
  startLine(os, "") << check.name << ": ";
  if (check.isSampled())
    os << formatv("a sample, edges included, of {0:N} of ", comparison.checked);
  os << formatCount(check.elements, "element");
  if (comparison.wrong > 0)
    os << formatv(", {0:N} wrong", comparison.wrong);
  if (comparison.illConditioned > 0)
    os << formatv(", {0:N} ill-conditioned", comparison.illConditioned);
  if (check.tolerance > 0)
    os << format(", tolerance %.2g", check.tolerance);
  if (check.tolerance > 0 && check.fault.empty())
    os << formatv(", at most {0:P0} of it used", comparison.worst);
  os << '\n';
}

static void printVerdict(const JobResult &result, raw_ostream &os) {
  startLine(os, "check");
  if (!result.verdict)
    os << "skipped\n";
  else if (result.verdict == Verdict::Right)
    os << "right, against float64\n";
  else if (result.verdict == Verdict::Inconclusive)
    os << "inconclusive: most elements are too ill-conditioned to judge\n";
  else
    os << "WRONG: " << result.fault << '\n';
  for (const OutputCheck &check : result.checks)
    printCheck(check, os);
}

static std::string formatRate(double rate, double peak, StringRef unit) {
  std::string text = formatQuantity(rate, unit);
  if (peak > 0)
    text +=
        formatv(" ({0:P0} of {1})", rate / peak, formatQuantity(peak, unit));
  return text;
}

static void printTiming(const JobResult &result, const Timing &timing,
                        raw_ostream &os) {
  startLine(os, "time") << formatQuantity(timing.median, "s");
  if (timing.samples > 1)
    os << formatv(" (median of {0}, from {1} to {2})\n", timing.samples,
                  formatQuantity(timing.fastest, "s"),
                  formatQuantity(timing.slowest, "s"));
  else
    os << " (one run)\n";

  const Cost &cost = result.cost;
  startLine(os, "rate");
  if (cost.flops > 0)
    os << formatRate(cost.flops / timing.median,
                     getPeakFlops(result.device, cost.operandBits), "FLOP/s")
       << ", ";
  os << formatRate(cost.bytes / timing.median,
                   result.device.memoryBytesPerSecond, "B/s")
     << '\n';

  StringRef label = "speedup";
  for (const auto &[name, rival, note] : result.baselines) {
    startLine(os, std::exchange(label, ""));
    if (rival)
      os << formatv("{0:F2}x over {1} ({2}: {3})\n",
                    rival->median / timing.median, name, note,
                    formatQuantity(rival->median, "s"));
    else
      os << formatv("no {0} baseline: {1}\n", name, note);
  }
}

static void printRing(const RingResult &ring, raw_ostream &os) {
  startLine(os, "ring") << formatv(
      "{0} answered {1}, with requests of {2} bytes and replies of {3}\n",
      formatCount(ring.blocks, "block"),
      formatCount(ring.messages, "distinct message"), ring.requestBytes,
      ring.replyBytes);
  for (const RoundTrip &trip : ring.trips) {
    bool isOwn = &trip == &ring.trips.front();
    startLine(os, isOwn ? "time" : "")
        << formatv("{0,-18}p50 {1,8}, p99 {2,8}, {3,7} replies/s", trip.name,
                   formatQuantity(trip.p50, "s"), formatQuantity(trip.p99, "s"),
                   formatQuantity(trip.repliesPerSecond, ""));
    if (!isOwn)
      os << formatv(", {0:F2}x the ring's p50", trip.p50 / ring.trips[0].p50);
    os << '\n';
  }
}

void printReport(const JobResult &result, raw_ostream &os) {
  printProblem(result, os);
  printProgram(result, os);
  printVerdict(result, os);
  if (result.timing)
    printTiming(result, *result.timing, os);
  if (result.ring)
    printRing(*result.ring, os);
}

static Json toJson(const Timing &timing) {
  return {{"median", timing.median},
          {"fastest", timing.fastest},
          {"slowest", timing.slowest},
          {"samples", timing.samples}};
}

static Json getCheckJson(const JobResult &result) {
  if (!result.verdict)
    return nullptr;
  Json outputs = Json::object();
  for (const OutputCheck &check : result.checks)
    outputs[check.name] = {{"verdict", getName(check.getVerdict()).str()},
                           {"elements", check.elements},
                           {"checked", check.comparison.checked},
                           {"sampled", check.isSampled()},
                           {"wrong", check.comparison.wrong},
                           {"ill_conditioned", check.comparison.illConditioned},
                           {"tolerance", check.tolerance},
                           {"tolerance_used", check.comparison.worst}};
  return {{"verdict", getName(*result.verdict).str()},
          {"fault", result.fault.empty() ? Json() : Json(result.fault)},
          {"outputs", outputs}};
}

static Json getTimeJson(const JobResult &result) {
  if (!result.timing)
    return nullptr;
  double seconds = result.timing->median;
  Json baselines = Json::object();
  for (const auto &[name, rival, note] : result.baselines)
    baselines[name] = {
        {"seconds", rival ? toJson(*rival) : Json()},
        {"speedup", rival ? Json(rival->median / seconds) : Json()},
        {"note", note}};
  auto ifKnown = [](double peak) { return peak > 0 ? Json(peak) : Json(); };
  return {
      {"seconds", toJson(*result.timing)},
      {"flops_per_second", result.cost.flops / seconds},
      {"bytes_per_second", result.cost.bytes / seconds},
      {"peak_flops_per_second",
       ifKnown(getPeakFlops(result.device, result.cost.operandBits))},
      {"peak_bytes_per_second", ifKnown(result.device.memoryBytesPerSecond)},
      {"baselines", baselines}};
}

static Json toJson(const RingResult &ring) {
  Json trips = Json::object();
  for (const RoundTrip &trip : ring.trips)
    trips[trip.name] = {{"p50", trip.p50},
                        {"p99", trip.p99},
                        {"replies_per_second", trip.repliesPerSecond}};
  return {{"request_bytes", ring.requestBytes},
          {"reply_bytes", ring.replyBytes},
          {"blocks", ring.blocks},
          {"messages", ring.messages},
          {"round_trips", trips}};
}

void printJsonReport(const JobResult &result, raw_ostream &os) {
  Json axes = Json::object(), kernels = Json::object();
  for (const auto &[name, size] : result.sizes.axes)
    axes[name] = size;
  for (const Launch &launch : result.program.plan.launches)
    kernels[launch.kernel] = {{"blocks", launch.grid.blocks},
                              {"threads", launch.grid.threads},
                              {"cluster", launch.grid.cluster},
                              {"shared_bytes", launch.grid.sharedBytes}};
  for (const KernelResources &kernel : result.program.kernels)
    kernels[kernel.name].update({{"registers", kernel.registers},
                                 {"spill_bytes", kernel.spillBytes},
                                 {"warnings", kernel.warnings}});
  Json report = {{"name", result.sizes.name},
                 {"axes", axes},
                 {"device", result.device.name},
                 {"processors", result.device.processors},
                 {"target", result.program.target.name.str()},
                 {"schedule", result.program.schedule},
                 {"kernels", kernels},
                 {"compile_seconds", result.compileTime.count()},
                 {"flops", result.cost.flops},
                 {"bytes", result.cost.bytes},
                 {"check", getCheckJson(result)},
                 {"time", getTimeJson(result)}};
  if (result.ring)
    report["ring"] = toJson(*result.ring);
  os << report.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

} // namespace kgen
