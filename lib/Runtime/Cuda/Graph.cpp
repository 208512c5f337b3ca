#include "Graph.h"

#include "llvm/ADT/SetVector.h"

using namespace llvm;

namespace kgen::cuda {
namespace {

class CudaGraph : public Graph {
public:
  CudaGraph(const Context &context, Stream stream)
      : context(context), stream(stream) {}

  Error launch() const override { return launch(stream); }

  Error launch(Stream on) const override {
    return context.call("launch a graph", &Driver::cuGraphLaunch,
                        executable->get(), on);
  }

  Error update(ArrayRef<GraphStep> steps) override {
    Recording recording(context);
    if (Error error = capture(steps, recording))
      return error;
    // This refuses a graph of another shape, which must be instantiated anew.
    GraphUpdateResult result;
    if (executable &&
        context.invoke(&Driver::cuGraphExecUpdate, executable->get(),
                       recording.get(), &result) == Status::Success)
      return Error::success();
    return context.call("instantiate a graph",
                        &Driver::cuGraphInstantiateWithFlags,
                        executable.emplace(context).out(), recording.get(), 0U);
  }

private:
  using Recording = Owned<GraphHandle, &Driver::cuGraphDestroy>;

  Error capture(ArrayRef<GraphStep> steps, Recording &recording) const {
    if (Error error =
            context.call("begin a graph", &Driver::cuStreamBeginCapture, stream,
                         CaptureMode::Relaxed))
      return error;
    Error queued = queue(steps);
    // The capture must end even if the work failed.
    Status ended =
        context.invoke(&Driver::cuStreamEndCapture, stream, recording.out());
    if (queued)
      return queued;
    return context.driver.check(ended, "end a graph");
  }

  /// A stream's next node follows its last ones, so each step starts by saying
  /// which those are.
  Error queue(ArrayRef<GraphStep> steps) const {
    std::vector<SmallVector<GraphNodeHandle>> ends;
    for (const GraphStep &step : steps) {
      SetVector<GraphNodeHandle> before;
      for (unsigned earlier : step.after)
        before.insert_range(ends[earlier]);
      if (Error error = context.call("order a graph's nodes",
                                     &Driver::cuStreamUpdateCaptureDependencies,
                                     stream, before.getArrayRef().data(),
                                     before.size(), DependencyFlags::Set))
        return error;
      if (Error error = step.work())
        return error;
      int status = 0;
      const GraphNodeHandle *last = nullptr;
      size_t count = 0;
      if (Error error = context.call("find a graph's last nodes",
                                     &Driver::cuStreamGetCaptureInfo, stream,
                                     &status, nullptr, nullptr, &last, &count))
        return error;
      ends.emplace_back(last, last + count);
    }
    return Error::success();
  }

  const Context &context;
  Stream stream;
  std::optional<Owned<GraphExecHandle, &Driver::cuGraphExecDestroy>> executable;
};

} // namespace

Expected<std::unique_ptr<Graph>>
captureGraph(const Context &context, Stream stream, ArrayRef<GraphStep> steps) {
  auto graph = std::make_unique<CudaGraph>(context, stream);
  if (Error error = graph->update(steps))
    return error;
  return graph;
}

} // namespace kgen::cuda
