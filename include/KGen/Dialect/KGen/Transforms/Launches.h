// Edits a kernel and its launch together, for steps that add kernels.

#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_LAUNCHES_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_LAUNCHES_H

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"

namespace mlir::kgen {

/// The kernel's one launch, which must give it its dynamic sizes.
FailureOr<LaunchOp> findLaunch(KernelOp kernel,
                               function_ref<InFlightDiagnostic()> emitError);

/// Passes a value of the host, and gives the kernel's new argument.
Value addArgument(KernelOp kernel, LaunchOp launch, Value given);

/// Appends destinations of static shapes, which only the kernel uses. It
/// replaces the launch.
void addScratch(KernelOp kernel, LaunchOp launch,
                ArrayRef<RankedTensorType> types);

/// Erases the kernel's dead ops first.
void eraseUnusedArguments(KernelOp kernel, LaunchOp launch);

/// Erases the kernel's other writes and their destinations, and gives a new
/// launch of it, in front of `launch`.
LaunchOp keepWrites(KernelOp kernel, LaunchOp launch,
                    function_ref<bool(WriteOp)> keeps);

/// Erases a launch whose destinations the `others` now fill.
void replaceLaunch(LaunchOp launch, ArrayRef<LaunchOp> others);

/// Moves some values of a kernel to a new one, which runs first and stores
/// them. That one's name adds `suffix`, and it comes last in the module.
std::pair<KernelOp, LaunchOp> computeEarlier(KernelOp kernel, LaunchOp launch,
                                             ArrayRef<Value> values,
                                             StringRef suffix);

/// The host's value for the size of one of the kernel's dimensions.
Value getHostSize(ImplicitLocOpBuilder &host, LaunchOp launch, IotaOp iota);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_LAUNCHES_H
