// The way from a definition to a lowered module.

#ifndef KGEN_COMPILER_PIPELINE_H
#define KGEN_COMPILER_PIPELINE_H

#include "KGen/Target/Target.h"
#include "mlir/Pass/PassManager.h"

#include <string>

namespace mlir::kgen {

/// Each stage is named after what the module holds once it has run. After
/// `Schedule` there is a nested module `@schedule`.
enum class Stage { KGen, Kernels, Linalg, Schedule, Tiled, Tile, Lowered };

struct PipelineOptions {
  Target target;
  /// A Transform-dialect module, or empty to let the heuristic choose.
  std::string schedule;
  Stage first = Stage::KGen;
  Stage last = Stage::Lowered;
  /// False for kernels that will not be launched one by one.
  bool overlapsLaunches = true;
};

/// Adds the stages from `options.first` to `options.last`, both included.
void buildPipeline(OpPassManager &passes, const PipelineOptions &options);

/// Adds the passes that turn a lowered module into one with ring ops.
void buildRingPipeline(OpPassManager &passes, const Target &target,
                       ArrayRef<std::string> resident);

/// Names the whole pipeline `kgen-pipeline`.
void registerPipeline();

} // namespace mlir::kgen

#endif // KGEN_COMPILER_PIPELINE_H
