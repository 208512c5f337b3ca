#include "KGen/Runtime/TaskGraph.h"

#include "KGen/Runtime/Error.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;

namespace kgen {

namespace {
struct Touched {
  explicit Touched(const std::optional<TaskGraph::Task> &task) {
    if (!task)
      return;
    if (const auto *call = std::get_if<Call>(&*task)) {
      reads = call->getReads();
      writes = call->getWrites();
      return;
    }
    const auto &copy = std::get<Copy>(*task);
    reads = {{copy.from, copy.bytes}};
    writes = {{copy.to, copy.bytes}};
  }

  bool disturbs(const Touched &other) const {
    for (const Extent &used : concat<const Extent>(other.reads, other.writes))
      for (const Extent &written : writes)
        if (written.overlaps(used))
          return true;
    return false;
  }

  std::vector<Extent> reads, writes;
};
} // namespace

static Error checkNode(TaskGraph::Node node, size_t count) {
  if (node < count)
    return Error::success();
  return badInput("there is no node " + Twine(node) + " in a graph of " +
                  Twine(count));
}

Error TaskGraph::prepare(const Task &task, Buffer &workspace) {
  if (const auto *call = std::get_if<Call>(&task)) {
    if (Error error = call->check())
      return error;
    return call->reserve(workspace, device);
  }
  auto [to, from, bytes] = std::get<Copy>(task);
  if (bytes < 0)
    return badInput("cannot copy " + Twine(bytes) + " bytes");
  if (Extent{to, bytes}.overlaps({from, bytes}))
    return badInput("a copy's source and destination overlap");
  return Error::success();
}

Expected<TaskGraph::Node> TaskGraph::append(Entry entry) {
  if (entries.size() == mostNodes)
    return badInput("a graph may have at most " + Twine(mostNodes) + " nodes");
  entries.push_back(std::move(entry));
  hasChanged = true;
  return Node(entries.size() - 1);
}

Expected<TaskGraph::Node> TaskGraph::add(Task task, ArrayRef<Node> after) {
  for (Node node : after)
    if (Error error = checkNode(node, entries.size()))
      return error;
  Entry entry{std::move(task), after, {}};
  if (Error error = prepare(*entry.task, entry.workspace))
    return error;
  if (lastBarrier)
    entry.after.push_back(*lastBarrier);
  return append(std::move(entry));
}

Expected<TaskGraph::Node> TaskGraph::addBarrier() {
  Entry entry;
  append_range(entry.after, seq<Node>(lastBarrier.value_or(0), entries.size()));
  Expected<Node> node = append(std::move(entry));
  if (node)
    lastBarrier = *node;
  return node;
}

Error TaskGraph::update(Node node, Task task) {
  if (Error error = checkNode(node, entries.size()))
    return error;
  Entry &entry = entries[node];
  if (!entry.task || entry.task->index() != task.index())
    return badInput("node " + Twine(node) + " is not a " +
                    (std::holds_alternative<Call>(task) ? "kernel" : "copy"));
  if (Error error = prepare(task, entry.workspace))
    return error;
  entry.task = std::move(task);
  hasChanged = true;
  return Error::success();
}

Error TaskGraph::validate() const {
  std::vector<Touched> footprints;
  std::vector<BitVector> ancestors;
  for (auto [node, entry] : enumerate(entries)) {
    BitVector before(node);
    for (Node parent : entry.after)
      before.set(parent) |= ancestors[parent];
    Touched own(entry.task);
    for (auto [other, theirs] : enumerate(footprints))
      if (!before[other] && (own.disturbs(theirs) || theirs.disturbs(own)))
        return badInput("nodes " + Twine(other) + " and " + Twine(node) +
                        " share memory that one of them writes, but have no "
                        "order; add a dependency or a barrier");
    footprints.push_back(std::move(own));
    ancestors.push_back(std::move(before));
  }
  return Error::success();
}

Error TaskGraph::queue(const Entry &entry, Device &on) {
  if (!entry.task)
    return Error::success();
  if (const auto *call = std::get_if<Call>(&*entry.task))
    return call->queue(entry.workspace, on.getStream());
  auto [to, from, bytes] = std::get<Copy>(*entry.task);
  return on.copy(to, from, bytes);
}

Error TaskGraph::record(GpuDevice &gpu) {
  if (!recorder)
    if (Error error = gpu.openSibling().moveInto(recorder))
      return error;
  std::vector<GraphStep> steps;
  for (const Entry &entry : entries)
    steps.push_back({[&] { return queue(entry, *recorder); }, entry.after});
  return graph ? graph->update(steps)
               : recorder->capture(steps).moveInto(graph);
}

Error TaskGraph::launch(Stream stream) {
  auto *gpu = dynamic_cast<GpuDevice *>(&device);
  if (hasChanged) {
    if (Error error = validate())
      return error;
    if (Error error = gpu ? record(*gpu) : Error::success())
      return error;
    hasChanged = false;
  }
  if (gpu)
    return graph->launch(stream);
  for (const Entry &entry : entries)
    if (Error error = queue(entry, device))
      return error;
  return Error::success();
}

} // namespace kgen
