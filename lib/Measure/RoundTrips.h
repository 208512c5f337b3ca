// The time from a request in the host's memory to its reply there.

#ifndef KGEN_MEASURE_ROUNDTRIPS_H
#define KGEN_MEASURE_ROUNDTRIPS_H

#include "KGen/Measure/Job.h"
#include "KGen/Runtime/GpuDevice.h"
#include "KGen/Runtime/Ring.h"

namespace kgen {

/// Waits for the oldest reply, until the ring fails.
llvm::Error receiveReply(Ring &ring, llvm::MutableArrayRef<char> reply);

llvm::Expected<RoundTrip> timeRing(Ring &ring, llvm::ArrayRef<char> request);

/// Times an ordinary program on the same messages, launched and as a graph,
/// each with copies and with its kernels working on mapped memory. `inputs` are
/// all of the program's.
llvm::Expected<std::vector<RoundTrip>>
timeLaunches(const mlir::kgen::Program &program, GpuDevice &device,
             const RingLayout &layout, llvm::ArrayRef<TensorView> inputs);

} // namespace kgen

#endif // KGEN_MEASURE_ROUNDTRIPS_H
