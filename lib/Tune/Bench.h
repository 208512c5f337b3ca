// The tuner's side of its workers, which compile, check and time schedules. A
// request is a line of JSON, and so is its answer; BenchServer.cpp gives them.

#ifndef KGEN_TUNE_BENCH_H
#define KGEN_TUNE_BENCH_H

#include "KGen/Measure/Timer.h"
#include "KGen/Support/Worker.h"
#include "KGen/Tune/Tester.h"
#include "KGen/Tune/Trial.h"

#include <deque>

namespace kgen {

/// What a worker says of its device and the definition.
struct Setup {
  std::string device, target;
  int64_t multiprocessors = 1;
  /// How many schedules it can compile at once.
  int64_t cores = 1;
  /// The time at the device's limit, and one that no kernel can beat. Either is
  /// 0 if unknown.
  double limitSeconds = 0, impossibleSeconds = 0;
};

/// Tensors travel as Base64.
llvm::Expected<std::vector<HostTensor>>
decodeTensors(llvm::ArrayRef<TensorSpec> specs,
              llvm::ArrayRef<std::string> texts);

class Bench {
public:
  /// `problem` is the request that opens a worker. No later request may take
  /// longer than `timeout`.
  Bench(llvm::ArrayRef<Worker *> workers, llvm::json::Object problem,
        Worker::Seconds timeout);

  /// Starts the workers, which must all have the same kind of device.
  llvm::Error open();
  const Setup &getSetup() const { return setup; }

  /// Takes a proposal off the queue for each worker, but at most `count`, and
  /// tries them at once. Meanwhile the workers compile those that come next.
  llvm::Expected<std::vector<Trial>> tryNext(std::deque<Proposal> &queue,
                                             int64_t count);

  /// Only compiles.
  llvm::Error screen(llvm::StringRef schedule);

  /// Times the schedules in turns, on one device.
  llvm::Expected<std::vector<Timing>>
  compare(llvm::ArrayRef<std::string> schedules);

  /// The result must not outlive the bench or the signature.
  std::unique_ptr<Candidate> getCandidate(llvm::StringRef schedule,
                                          const Signature &signature);

  /// Starts the worker if need be. After a failure of `ErrorKind::Wrong` it is
  /// stopped, since a kernel may have left it in any state.
  llvm::Expected<llvm::json::Value> call(llvm::json::Object request,
                                         size_t worker = 0);

private:
  struct Slot {
    Worker *worker;
    std::optional<Setup> setup;
  };

  llvm::Error open(Slot &slot);
  llvm::Expected<Trial> tryOne(const Proposal &proposal,
                               std::vector<std::string> upcoming,
                               size_t worker);
  llvm::Error checkPossible(double seconds) const;

  std::vector<Slot> slots;
  std::string problem;
  Worker::Seconds timeout;
  Setup setup;
};

} // namespace kgen

#endif // KGEN_TUNE_BENCH_H
