// The main job: compile a definition, run it, check it and time it.

#ifndef KGEN_MEASURE_JOB_H
#define KGEN_MEASURE_JOB_H

#include "KGen/Frontend/Frontend.h"
#include "KGen/Measure/Analysis.h"
#include "KGen/Measure/Checker.h"
#include "KGen/Measure/Timer.h"

namespace kgen {

struct JobOptions {
  mlir::kgen::CompileOptions compile;
  /// Any order. Without them, values are drawn from `seed`.
  std::optional<std::vector<TensorView>> inputs;
  uint64_t seed = 0;
  bool check = true;
  /// The emulator is never timed.
  bool time = true;
  /// Runs the naive baseline in place of the scheduled program.
  bool naive = false;
  /// A longer check takes a sample.
  Device::Seconds checkTime = ReferenceLimits().time;
};

struct Baseline {
  std::string name;
  std::optional<Timing> timing;
  /// What it computes, or why it has no timing.
  std::string note;
};

/// One way to get a reply to a request, timed from host to host in seconds.
struct RoundTrip {
  std::string name;
  double p50 = 0, p99 = 0;
  /// With many requests on their way at once.
  double repliesPerSecond = 0;
};

struct RingResult {
  int64_t requestBytes = 0, replyBytes = 0;
  int64_t blocks = 0;
  /// How many distinct ones were answered.
  int64_t messages = 0;
  /// The ring's comes first, if any were timed.
  std::vector<RoundTrip> trips;
};

struct JobResult {
  mlir::kgen::ResolvedSizes sizes;
  DeviceFacts device;
  mlir::kgen::Program program;
  Device::Seconds compileTime{};
  Cost cost;
  std::vector<HostTensor> outputs;

  /// Absent if no check was asked for.
  std::optional<Verdict> verdict;
  /// The first reason for a verdict of `Wrong`.
  std::string fault;
  /// Empty if the program went wrong before its outputs could be compared.
  std::vector<OutputCheck> checks;

  /// A wrong program is not timed.
  std::optional<Timing> timing;
  std::vector<Baseline> baselines;
  /// A ring has this in place of those two.
  std::optional<RingResult> ring;
};

/// The memory that is left once the operands are on the host and the device.
llvm::Expected<double> getSpareBytes(const Signature &signature,
                                     const Device &device);

/// Picks a signature's inputs from `given`, by their names.
llvm::Expected<std::vector<TensorView>>
findInputs(llvm::ArrayRef<TensorView> given, const Signature &signature);

/// Does the job at the sizes that were last resolved in `definition`. A wrong
/// result is a verdict, not an error; so is a kernel that faults or hangs while
/// it is checked.
llvm::Expected<JobResult> runJob(mlir::ModuleOp definition, Device &device,
                                 const JobOptions &options);

} // namespace kgen

#endif // KGEN_MEASURE_JOB_H
