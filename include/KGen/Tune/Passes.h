#ifndef KGEN_TUNE_PASSES_H
#define KGEN_TUNE_PASSES_H

#include "KGen/Model/Chat.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::kgen {

#define GEN_PASS_DECL
#include "KGen/Tune/Passes.h.inc"

/// The pass reads `model` when it runs, so flags may fill that in later.
std::unique_ptr<Pass> createLlmSchedulePass(const ::kgen::ModelOptions &model);

} // namespace mlir::kgen

#endif // KGEN_TUNE_PASSES_H
