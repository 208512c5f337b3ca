// A kernel's schedule as plain data, which is easier to choose than IR.

#ifndef KGEN_SCHEDULE_SCHEDULE_H
#define KGEN_SCHEDULE_SCHEDULE_H

#include "KGen/Dialect/KGen/Transforms/Merging.h"
#include "KGen/Dialect/KGen/Transforms/Repacking.h"
#include "KGen/Dialect/KGen/Transforms/Splitting.h"
#include "KGen/Schedule/ScheduleOps.h"
#include "KGen/Target/Target.h"

namespace mlir::kgen {

/// The version of the schedule format, and where a schedule states it.
constexpr int64_t kScheduleVersion = 1;
constexpr StringLiteral kScheduleVersionAttrName = "kgen.version";

/// The name of the nested module that holds a sequence for each kernel.
constexpr StringLiteral kScheduleModuleName = "schedule";

/// The fields mean what those of the `transform.kgen` ops do.
struct Schedule {
  struct TensorCores {
    StringAttr rows;
    int64_t warpgroups;
    std::optional<int64_t> stages;
    bool pingPong;
    bool isDirect = false;
  };
  struct WarpProducts {
    StringAttr rows;
    NamedSizes warps;
    bool isReadOnce;
  };
  struct Stage {
    StringAttr dim;
    int64_t depth;
  };
  struct Work {
    int64_t blocks = 0;
    StringAttr along = {};
    int64_t band = 1;
    int64_t cluster = 1;
    bool descending = false;
    bool stream = false;
  };

  bool splitsFloats = false;
  SmallVector<int64_t> precomputed;
  SmallVector<Repack> repacks;
  SmallVector<Merge> merges;
  std::optional<Split> split;
  NamedSizes tile;
  Dims serial;
  NamedSizes align;
  NamedSizes threads;
  NamedSizes vectors;
  int64_t cluster = 1;
  std::optional<Stage> stage;
  std::optional<TensorCores> tensorCores;
  std::optional<int64_t> promoteEvery;
  /// It takes the `vectors` and the `cluster` in place of `threads`.
  std::optional<WarpProducts> warpProducts;
  std::optional<Work> work;
};

/// Whether the heuristic wants the float32 operands of an untiled kernel split.
bool shouldSplitFloats(KernelOp kernel, const Target &target);

/// The operands that the heuristic wants an earlier kernel to store.
SmallVector<int64_t> choosePrecomputed(KernelOp kernel, const Target &target);

/// The copies that the heuristic wants of an untiled kernel's inputs.
SmallVector<Repack> chooseRepacks(KernelOp kernel, const Target &target);

/// What the heuristic does to an untiled kernel before anything else.
struct Reshaping {
  SmallVector<Repack> repacks;
  SmallVector<Merge> merges;
};

/// Its copies are those of `chooseRepacks`, unless the kernel's products have
/// more dimensions than matrices do.
Reshaping chooseReshaping(KernelOp kernel, const Target &target);

/// The heuristic's split of an untiled kernel, if it wants one.
std::optional<Split> chooseSplit(KernelOp kernel, const Target &target);

/// The heuristic's pick for an untiled kernel, after any split.
Schedule chooseSchedule(KernelOp kernel, const Target &target);

/// Emits a `transform.named_sequence` with the kernel's name.
void buildSequence(OpBuilder &builder, KernelOp kernel,
                   const Schedule &schedule);

} // namespace mlir::kgen

#endif // KGEN_SCHEDULE_SCHEDULE_H
