// Kernels and copies with an order among them, launched as one. On a GPU it is
// a CUDA graph, in which unordered nodes run at once; elsewhere the nodes run
// one by one.

#ifndef KGEN_RUNTIME_TASKGRAPH_H
#define KGEN_RUNTIME_TASKGRAPH_H

#include "KGen/Runtime/Call.h"
#include "KGen/Runtime/GpuDevice.h"

namespace kgen {

/// On a GPU, either side may also be pinned host memory.
struct Copy {
  Address to = 0;
  Address from = 0;
  int64_t bytes = 0;
};

/// For one thread at a time. The device, and the memory that the nodes use,
/// must outlive its launches.
class TaskGraph {
public:
  /// Nodes are numbered from 0, in the order of their addition.
  using Node = unsigned;
  using Task = std::variant<Call, Copy>;
  static constexpr size_t mostNodes = 4096;

  explicit TaskGraph(Device &device) : device(device) {}

  /// The node runs after those in `after`. They must exist already, so there
  /// can be no cycle.
  llvm::Expected<Node> add(Task task, llvm::ArrayRef<Node> after = {});

  /// The barrier runs after every node so far, and before every later one.
  llvm::Expected<Node> addBarrier();

  /// Replaces a node's call or copy with another, from the next launch on.
  llvm::Error update(Node node, Task task);

  /// Fails if a node writes memory that another uses, with no order between
  /// the two.
  llvm::Error validate() const;

  /// Queues the graph on a GPU's `stream`, or runs it on another device. The
  /// first launch after a change validates it.
  llvm::Error launch(Stream stream = nullptr);

private:
  struct Entry {
    /// Nothing for a barrier.
    std::optional<Task> task;
    std::vector<Node> after;
    Buffer workspace;
  };

  llvm::Expected<Node> append(Entry entry);
  llvm::Error prepare(const Task &task, Buffer &workspace);
  static llvm::Error queue(const Entry &entry, Device &on);
  llvm::Error record(GpuDevice &gpu);

  Device &device;
  std::vector<Entry> entries;
  std::optional<Node> lastBarrier;
  bool hasChanged = true;
  /// Has a stream that nobody else can queue work on during a capture.
  std::unique_ptr<GpuDevice> recorder;
  std::unique_ptr<Graph> graph;
};

} // namespace kgen

#endif // KGEN_RUNTIME_TASKGRAPH_H
