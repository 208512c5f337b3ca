// The heuristics, one for each way to run a kernel. They leave `serial` to
// their caller.

#ifndef KGEN_SCHEDULE_HEURISTICS_H
#define KGEN_SCHEDULE_HEURISTICS_H

#include "KGen/Schedule/Schedule.h"
#include "KernelFacts.h"

namespace mlir::kgen {

Schedule chooseCpuSchedule(const KernelFacts &facts, const Target &target);

/// For a GPU's ordinary cores.
Schedule chooseThreadSchedule(const KernelFacts &facts, const Target &target);

/// For the same cores. Gives nothing unless reductions reuse their operands as
/// a matrix product does.
std::optional<Schedule> chooseProductSchedule(const KernelFacts &facts,
                                              const Target &target);

/// The dimensions, the fastest first, down which a kernel writes its rows while
/// it reduces their columns.
Dims findCarried(const KernelFacts &facts);

/// For the same cores. Gives nothing unless there are such dimensions.
std::optional<Schedule> chooseCarrySchedule(const KernelFacts &facts);

/// For the same cores. Gives nothing unless neighbouring outputs read
/// overlapping windows.
std::optional<Schedule> chooseHaloSchedule(const KernelFacts &facts,
                                           const Target &target);

/// Copies of such a kernel's weights, if its threads take neighbouring channels
/// and the weights of those lie apart.
SmallVector<Repack> chooseTapRepacks(const KernelFacts &facts);

/// For a GPU kernel with scans along `scanned`.
Schedule chooseScanSchedule(const KernelFacts &facts, const DimFacts &scanned,
                            const Target &target);

/// Gives nothing if the kernel's contractions do not suit tensor cores.
std::optional<Schedule> chooseTensorCoreSchedule(const KernelFacts &facts,
                                                 const Target &target);

/// That schedule, after its estimated clocks.
std::optional<std::pair<double, Schedule>>
priceTensorCores(const KernelFacts &facts, const Target &target);

/// For a short product with a window that TMA cannot fetch, such as one of few
/// channels. Gives nothing for any other kernel.
std::optional<Schedule> chooseDirectSchedule(const KernelFacts &facts,
                                             const Target &target);

/// The merges that turn a read's summed dimensions into the one that such a
/// schedule wants.
SmallVector<Merge> chooseWindowMerges(ReadOp window,
                                      ArrayRef<StringAttr> summed,
                                      const KernelFacts &facts);

/// Gives nothing unless the kernel's contractions have few columns, and so only
/// stream their other operand, or that operand is quantised.
std::optional<Schedule> chooseThinSchedule(const KernelFacts &facts,
                                           const Target &target);

/// Shrinks the tiles of a schedule without tensor cores until every value fits
/// its registers, and the reductions fit shared memory.
void fitBudgets(Schedule &schedule, const KernelFacts &facts,
                const Target &target);

/// Remarks on why the heuristic keeps any contractions from the tensor cores.
void remarkOnTensorCores(KernelOp kernel, const Target &target);

} // namespace mlir::kgen

#endif // KGEN_SCHEDULE_HEURISTICS_H
