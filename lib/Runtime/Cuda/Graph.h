// CUDA graphs, made by capturing what is queued on a stream.

#ifndef KGEN_RUNTIME_CUDA_GRAPH_H
#define KGEN_RUNTIME_CUDA_GRAPH_H

#include "Context.h"
#include "KGen/Runtime/GpuDevice.h"

namespace kgen::cuda {

/// The steps, and those of any update, queue their work on `stream`.
llvm::Expected<std::unique_ptr<Graph>>
captureGraph(const Context &context, Stream stream,
             llvm::ArrayRef<GraphStep> steps);

} // namespace kgen::cuda

#endif // KGEN_RUNTIME_CUDA_GRAPH_H
