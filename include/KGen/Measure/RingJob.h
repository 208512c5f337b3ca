// The main job, for a ring: check a stream of distinct messages, and time them
// beside launches and graphs that do the same.

#ifndef KGEN_MEASURE_RINGJOB_H
#define KGEN_MEASURE_RINGJOB_H

#include "KGen/Measure/Job.h"

namespace kgen {

/// A ring takes over a device, so the job opens several of one kind.
using DeviceOpener =
    llvm::function_ref<llvm::Expected<std::unique_ptr<Device>>()>;

/// Like `runJob`, with options for a ring. Given inputs are the resident ones
/// and the first request, and the result's outputs are those of that request.
llvm::Expected<JobResult> runRingJob(mlir::ModuleOp definition,
                                     DeviceOpener open,
                                     const JobOptions &options);

} // namespace kgen

#endif // KGEN_MEASURE_RINGJOB_H
