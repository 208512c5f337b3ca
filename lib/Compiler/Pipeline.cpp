#include "KGen/Compiler/Pipeline.h"

#include "mlir/Transforms/Passes.h"

void mlir::kgen::buildPipeline(OpPassManager &passes,
                               const PipelineOptions &options) {
  if (options.first == Stage::KGen)
    passes.addPass(createCSEPass());
}
