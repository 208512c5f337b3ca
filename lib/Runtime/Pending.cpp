#include "KGen/Runtime/Pending.h"

using namespace llvm;

namespace kgen {

Progress Ticket::poll() const {
  std::scoped_lock lock(mutex);
  return progress;
}

bool Ticket::wait(std::chrono::duration<double> timeout) const {
  // An infinite time would overflow the clock.
  constexpr std::chrono::duration<double> longest = std::chrono::years(100);
  std::unique_lock lock(mutex);
  return ended.wait_for(lock, std::min(longest, timeout),
                        [&] { return hasEnded(); });
}

Error Ticket::getError() const {
  std::unique_lock lock(mutex);
  ended.wait(lock, [&] { return hasEnded(); });
  if (progress == Progress::Cancelled)
    return badInput("the work was cancelled");
  return failure ? make_error<Failure>(*failure) : Error::success();
}

bool Ticket::cancel() {
  std::scoped_lock lock(mutex);
  if (progress == Progress::Queued ||
      (progress == Progress::Running &&
       cancellable == Cancellable::UntilFinished)) {
    if (onCancel)
      onCancel();
    progress = Progress::Cancelled;
    ended.notify_all();
  }
  return progress == Progress::Cancelled;
}

bool Ticket::start() {
  std::scoped_lock lock(mutex);
  if (hasEnded())
    return false;
  progress = Progress::Running;
  return true;
}

void Ticket::finish(Error error) {
  std::scoped_lock lock(mutex);
  if (error)
    failure.emplace(takeFailure(std::move(error)));
  if (!hasEnded())
    progress = failure ? Progress::Failed : Progress::Done;
  ended.notify_all();
}

} // namespace kgen
