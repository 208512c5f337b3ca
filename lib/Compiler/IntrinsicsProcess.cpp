// A simulator aborts on an illegal call, and a new one crashes and hangs too.
// So it runs in a child process, and the parent says which call it died in.

#include "IntrinsicsDevice.h"
#include "KGen/Compiler/Accelerators.h"
#include "KGen/Runtime/Error.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FormatVariadic.h"

#include <csignal>
#include <cstring>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

using namespace llvm;
using namespace mlir::kgen;
using namespace std::chrono_literals;
using ::kgen::ErrorKind;

constexpr auto longestCall = 20s;
constexpr auto pollInterval = 2ms;

namespace {
enum class Phase { Loading, Running, Exiting };

/// The memory that the two processes share.
struct Board {
  bool isInLibrary() const {
    return phase != Phase::Running || call.running != CallRecord::kNone;
  }

  volatile CallRecord call;
  volatile Phase phase = Phase::Loading;
  /// The job's failure, if it had one.
  std::optional<ErrorKind> kind;
  char text[1 << 14] = {};
};
} // namespace

[[noreturn]] static void runChild(const accel::Accelerator &target,
                                  StringRef library, IntrinsicsJob job,
                                  Board &board) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The library's own prints must not break a report in JSON.
  int output = dup(STDOUT_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  auto device = IntrinsicsDevice::open(target, library, board.call);
  board.phase = Phase::Running;
  raw_fd_ostream report(output, /*shouldClose=*/false);
  Error error = device ? job(**device, report) : device.takeError();
  report.flush();
  if (!error && report.has_error())
    error = ::kgen::badInput("cannot write the report: " +
                             report.error().message());
  if (error) {
    ::kgen::Failure failure = ::kgen::takeFailure(std::move(error));
    board.kind = failure.kind;
    failure.text.copy(board.text, sizeof(board.text) - 1);
  }
  // A simulator may print or check its counts on the way out.
  board.phase = Phase::Exiting;
  std::exit(0);
}

/// The child's status, or nothing if it hung in the library and was killed.
static std::optional<int> awaitChild(pid_t child, const Board &board) {
  int status = 0;
  int64_t count = 0;
  // Polls are counted, so that time spent suspended is not.
  for (auto waited = 0ms; waited < longestCall; waited += pollInterval) {
    if (waitpid(child, &status, WNOHANG) != 0)
      return status;
    if (int64_t now = board.call.count;
        std::exchange(count, now) != now || !board.isInLibrary())
      waited = 0ms;
    std::this_thread::sleep_for(pollInterval);
  }
  kill(child, SIGKILL);
  waitpid(child, &status, 0);
  return std::nullopt;
}

static std::string describeEnd(std::optional<int> status) {
  if (!status)
    return formatv("hung for {0} s", longestCall.count());
  if (WIFEXITED(*status))
    return formatv("exited with status {0}", WEXITSTATUS(*status));
  if (WTERMSIG(*status) == SIGABRT)
    return "aborted";
  return formatv("crashed ({0})", strsignal(WTERMSIG(*status)));
}

static std::string describeMoment(const accel::Accelerator &target,
                                  const Board &board) {
  if (board.phase != Phase::Running)
    return board.phase == Phase::Loading ? "while it was being loaded"
                                         : "while the process was ending";
  std::vector<accel::Prototype> prototypes = target.getPrototypes();
  auto running = size_t(board.call.running);
  int64_t count = board.call.count;
  if (running >= prototypes.size())
    return formatv("after {0} calls but outside any; an intrinsic may have "
                   "written where it should not",
                   count);
  SmallVector<std::string> arguments;
  for (auto [position, name] : enumerate(prototypes[running].parameters))
    arguments.push_back(
        formatv(name == accel::Prototype::kPointer ? "{0}={1:x}" : "{0}={1}",
                name, int64_t(board.call.arguments[position])));
  return formatv("in call {0}, {1}({2})", count, prototypes[running].name,
                 join(arguments, ", "));
}

Error mlir::kgen::runWithIntrinsics(const Target &target, StringRef library,
                                    IntrinsicsJob job) {
  Expected<accel::Accelerator> accelerator =
      accel::loadAccelerator(target.file);
  if (!accelerator)
    return accelerator.takeError();
  auto lackProcess = [] {
    return ::kgen::missing("cannot start a process: " + sys::StrError());
  };
  void *shared = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED)
    return lackProcess();
  scope_exit unmap([&] { munmap(shared, sizeof(Board)); });
  Board &board = *new (shared) Board;

  // With this signal ignored, as a parent may leave it, no status would come.
  std::signal(SIGCHLD, SIG_DFL);
  outs().flush();
  pid_t child = fork();
  if (child < 0)
    return lackProcess();
  if (child == 0)
    runChild(*accelerator, library, job, board);

  std::optional<int> status = awaitChild(child, board);
  if (board.kind)
    return make_error<::kgen::Failure>(*board.kind, board.text);
  if (board.phase == Phase::Exiting && status == 0)
    return Error::success();
  return ::kgen::wrong((board.isInLibrary() ? "" : "the run with ") + library +
                       " " + describeEnd(status) + " " +
                       describeMoment(*accelerator, board));
}
