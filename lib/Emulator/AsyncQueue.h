#ifndef KGEN_EMULATOR_ASYNCQUEUE_H
#define KGEN_EMULATOR_ASYNCQUEUE_H

#include <functional>
#include <utility>
#include <vector>

namespace kgen::emulator {

/// Asynchronous operations in commit groups. They complete in order, and only
/// when a wait forces them to.
class AsyncQueue {
public:
  void issue(std::function<void()> completion) {
    completions.push_back(std::move(completion));
  }

  void commit() { groupEnds.push_back(countIssued()); }

  /// Completes all but the latest `groups` groups.
  void waitForAllBut(size_t groups) {
    if (groupEnds.size() > groups)
      completeFirst(groupEnds[groupEnds.size() - groups - 1]);
  }

  /// Completes the first `count` operations ever issued, committed or not.
  void completeFirst(size_t count) {
    while (completed < count)
      std::exchange(completions[completed++], nullptr)();
  }

  size_t countIssued() const { return completions.size(); }
  size_t countCompleted() const { return completed; }
  bool isIdle() const { return completed == countIssued(); }

private:
  std::vector<std::function<void()>> completions;
  std::vector<size_t> groupEnds;
  size_t completed = 0;
};

} // namespace kgen::emulator

#endif // KGEN_EMULATOR_ASYNCQUEUE_H
