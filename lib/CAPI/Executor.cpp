#include "KGen/CAPI/Executor.h"

#include "Internal.h"
#include "KGen/Measure/Analysis.h"
#include "KGen/Runtime/TaskGraph.h"

using namespace kgen;
using namespace kgen::capi;
using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;

struct kgen_call {
  int32_t device;
  Call call;
};

struct kgen_executor {
  int32_t device;
  std::unique_ptr<Executor> executor;
};

struct kgen_graph {
  int32_t device;
  TaskGraph graph;
  std::mutex mutex;
};

static Error checkDevice(const kgen_call &call, int32_t device) {
  auto describe = [](int32_t ordinal) {
    return ordinal == KGEN_CPU        ? "the CPU"
           : ordinal == KGEN_EMULATOR ? "the emulator"
                                      : "GPU " + std::to_string(ordinal);
  };
  if (call.device == device)
    return Error::success();
  return badInput("a call on " + describe(call.device) + " cannot run on " +
                  describe(device));
}

kgen_status kgen_call_create(const kgen_operator *op,
                             const kgen_argument *arguments,
                             kgen_call **result) {
  const Signature &signature = op->loaded->plan.signature;
  llvm::SmallVector<uint64_t> values;
  if (Error error = convertArguments(signature, arguments, values))
    return report(std::move(error));
  Call call{op->loaded, op->dynamicAxes,
            ArrayRef(values).take_front(signature.inputs.size()),
            ArrayRef(values).take_back(signature.outputs.size())};
  *result = new kgen_call{op->loaded->device, std::move(call)};
  return KGEN_OK;
}

void kgen_call_destroy(kgen_call *call) { delete call; }

kgen_status kgen_executor_create(int32_t device, int64_t streams,
                                 kgen_executor **result) {
  Expected<Device &> opened = getDevice(device);
  if (!opened)
    return report(opened.takeError());
  auto executor = Executor::create(*opened, streams);
  if (!executor)
    return report(executor.takeError());
  *result = new kgen_executor{device, std::move(*executor)};
  return KGEN_OK;
}

void kgen_executor_destroy(kgen_executor *executor) { delete executor; }

kgen_status kgen_executor_submit(kgen_executor *executor,
                                 const kgen_call *const *calls, int64_t count,
                                 int32_t flags, void *after,
                                 kgen_pending **results) {
  std::vector<Call> batch;
  for (const kgen_call *call : ArrayRef(calls, count)) {
    if (call)
      if (Error error = checkDevice(*call, executor->device))
        return report(std::move(error));
    batch.push_back(call ? call->call : Call());
  }
  BatchOptions options{.isConcurrent = (flags & KGEN_BATCH_CONCURRENT) != 0,
                       .stopsAtError = (flags & KGEN_BATCH_STOP_AT_ERROR) != 0};
  for (const Execution &execution :
       executor->executor->submitBatch(std::move(batch), options, after))
    *results++ = new kgen_pending{execution, execution};
  return KGEN_OK;
}

kgen_status kgen_definition_get_cost(kgen_definition *definition,
                                     const kgen_options *options,
                                     kgen_cost *result) {
  return report(withSizes(*definition, *options, [&](mlir::ModuleOp sized) {
    Cost cost = getCost(*fixSizes(sized));
    *result = {cost.flops, cost.bytes};
    return Error::success();
  }));
}

kgen_status kgen_executor_profile(kgen_executor *executor,
                                  const kgen_call *call, int64_t iterations,
                                  const kgen_cost *cost, void *after,
                                  kgen_profile *result) {
  if (Error error = checkDevice(*call, executor->device))
    return report(std::move(error));
  Expected<Profile> profile = executor->executor->profile(
      call->call, {iterations, cost->flops, cost->bytes}, after);
  if (!profile)
    return report(profile.takeError());
  *result = {profile->mean.count(),   profile->min.count(),
             profile->max.count(),    profile->deviation.count(),
             profile->bytesPerSecond, profile->flopsPerSecond};
  return KGEN_OK;
}

void kgen_executor_get_statistics(const kgen_executor *executor,
                                  kgen_executor_statistics *result) {
  ExecutorStatistics now = executor->executor->getStatistics();
  *result = {now.succeeded,     now.failed,      now.cancelled,
             now.total.count(), now.min.count(), now.max.count()};
}

void kgen_executor_reset_statistics(kgen_executor *executor) {
  executor->executor->resetStatistics();
}

kgen_status kgen_graph_create(int32_t device, kgen_graph **result) {
  Expected<Device &> opened = getDevice(device);
  if (!opened)
    return report(opened.takeError());
  *result = new kgen_graph{device, TaskGraph(*opened), {}};
  return KGEN_OK;
}

void kgen_graph_destroy(kgen_graph *graph) { delete graph; }

static Expected<TaskGraph::Task> convert(const kgen_task &task,
                                         int32_t device) {
  if (!task.call)
    return Copy{reinterpret_cast<Address>(task.to),
                reinterpret_cast<Address>(task.from), task.bytes};
  if (Error error = checkDevice(*task.call, device))
    return error;
  return task.call->call;
}

kgen_status kgen_graph_add(kgen_graph *graph, const kgen_task *task,
                           const uint32_t *after, int64_t count,
                           uint32_t *node) {
  Expected<TaskGraph::Task> converted = convert(*task, graph->device);
  if (!converted)
    return report(converted.takeError());
  std::scoped_lock lock(graph->mutex);
  return report(
      graph->graph.add(*converted, ArrayRef(after, count)).moveInto(*node));
}

kgen_status kgen_graph_add_barrier(kgen_graph *graph, uint32_t *node) {
  std::scoped_lock lock(graph->mutex);
  return report(graph->graph.addBarrier().moveInto(*node));
}

kgen_status kgen_graph_update(kgen_graph *graph, uint32_t node,
                              const kgen_task *task) {
  Expected<TaskGraph::Task> converted = convert(*task, graph->device);
  if (!converted)
    return report(converted.takeError());
  std::scoped_lock lock(graph->mutex);
  return report(graph->graph.update(node, *converted));
}

kgen_status kgen_graph_validate(kgen_graph *graph) {
  std::scoped_lock lock(graph->mutex);
  return report(graph->graph.validate());
}

kgen_status kgen_graph_launch(kgen_graph *graph, void *stream) {
  std::scoped_lock lock(graph->mutex);
  return report(graph->graph.launch(stream));
}
