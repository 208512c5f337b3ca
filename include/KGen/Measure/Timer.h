// Times rival implementations in turns, so that they meet the same clocks.

#ifndef KGEN_MEASURE_TIMER_H
#define KGEN_MEASURE_TIMER_H

#include "KGen/Measure/Harness.h"

#include <functional>

namespace kgen {

/// Queues one run on the device's stream.
using Contender = std::function<llvm::Error(const Operands &)>;

/// The seconds of one run.
struct Timing {
  double median = 0;
  double fastest = 0;
  double slowest = 0;
  /// The width of the middle half of the samples.
  double spread = 0;
  int64_t samples = 0;
};

/// Copies of the operands, enough to be out of the L2 cache when their turn
/// comes again, unless they are tiny.
llvm::Expected<std::vector<Operands>>
createRotation(const Device &device, const Executable &executable,
               llvm::ArrayRef<TensorView> inputs);

/// Gives a timing for each contender: by events around CUDA graphs on a GPU,
/// and by the wall clock elsewhere. A slow contender gets few samples.
llvm::Expected<std::vector<Timing>>
timeInTurns(Device &device, llvm::ArrayRef<Contender> contenders,
            llvm::ArrayRef<Operands> rotation, Device::Seconds timeout,
            int64_t mostSamples = 15);

} // namespace kgen

#endif // KGEN_MEASURE_TIMER_H
