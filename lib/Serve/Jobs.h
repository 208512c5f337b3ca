// The page's work in the background, and the history of its runs.

#ifndef KGEN_SERVE_JOBS_H
#define KGEN_SERVE_JOBS_H

#include "Command.h"
#include "History.h"
#include "llvm/Support/ThreadPool.h"

#include <atomic>
#include <deque>
#include <mutex>

namespace kgen::serve {

/// A record that one thread fills while others read it. docs/serve.md lists
/// its members.
class Job {
public:
  explicit Job(llvm::json::Object record) : record(std::move(record)) {}

  llvm::json::Object read() const;
  /// What lies at a path such as "request.device": null, or no text, if
  /// nothing does.
  llvm::json::Value get(llvm::StringRef path) const;
  std::string getText(llvm::StringRef path) const;
  void set(llvm::StringRef key, llvm::json::Value value);
  void addToLog(llvm::StringRef line);

  bool isUnfinished() const;
  /// Changes the state, if it is `from`.
  bool move(llvm::StringRef from, llvm::StringRef to);

  std::atomic<bool> isCancelled = false;

private:
  mutable std::mutex mutex;
  llvm::json::Object record;
};

/// Any thread may call it.
class Jobs {
public:
  using Work = std::function<llvm::Error(Job &, const Watch &)>;

  /// Jobs stop as soon as `isEnding` says so.
  Jobs(History history, StopRequest isEnding);

  /// Queues work. Jobs of the kind "run" take turns, since they would disturb
  /// each other's times, and they alone enter the history. Fails if too many
  /// are unfinished.
  llvm::Expected<std::shared_ptr<Job>>
  submit(llvm::StringRef kind, llvm::json::Value request, Work work);

  /// Null if there is none.
  std::shared_ptr<Job> find(llvm::StringRef id) const;
  /// The oldest first.
  std::vector<std::shared_ptr<Job>> getRuns() const;

  void cancel(Job &job);
  /// Removes a finished job from the history.
  llvm::Error forget(Job &job);

private:
  void perform(Job &job, const Work &work);
  void save(Job &job);
  void forgetOldest(bool amongRuns, size_t most);

  const History history;
  const StopRequest isEnding;
  mutable std::recursive_mutex mutex;
  /// The oldest first.
  std::deque<std::shared_ptr<Job>> jobs;
  /// Last, since their destructors wait for work that uses the rest.
  llvm::StdThreadPool runners{llvm::hardware_concurrency(1)},
      helpers{llvm::hardware_concurrency(2)};
};

/// `2 * bytes` hexadecimal digits that cannot be guessed.
llvm::Expected<std::string> makeRandomName(size_t bytes);

} // namespace kgen::serve

#endif // KGEN_SERVE_JOBS_H
