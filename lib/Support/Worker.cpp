#include "KGen/Support/Worker.h"

#include "KGen/Runtime/Error.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

#include <csignal>
#include <cstring>
#include <dlfcn.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

using namespace llvm;

namespace kgen {

/// The child's standard input is a socket, which carries both directions.
constexpr int childSocket = STDIN_FILENO;
constexpr int pollMilliseconds = 50;

/// Waits until the socket is ready for some `poll` events; false gives up.
using Wait = function_ref<bool(short)>;

static bool isPassing(ssize_t count) {
  return count < 0 && (errno == EAGAIN || errno == EINTR);
}

static bool sendLine(int socket, StringRef text, Wait wait) {
  for (StringRef rest : {text, StringRef("\n")})
    while (!rest.empty() && wait(POLLOUT)) {
      ssize_t count =
          send(socket, rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      if (count < 0 && !isPassing(count))
        return false;
      rest = rest.drop_front(std::max<ssize_t>(count, 0));
    }
  return wait(POLLOUT);
}

/// The two sides take turns, so nothing follows the newline.
static std::optional<std::string> receiveLine(int socket, Wait wait) {
  std::string line;
  std::array<char, 1 << 16> piece;
  while (!line.ends_with('\n')) {
    if (!wait(POLLIN))
      return std::nullopt;
    ssize_t count = recv(socket, piece.data(), piece.size(), MSG_DONTWAIT);
    if (count <= 0 && !isPassing(count))
      return std::nullopt;
    line.append(piece.data(), std::max<ssize_t>(count, 0));
  }
  line.pop_back();
  return line;
}

static bool isReady(int socket, short events, int milliseconds) {
  pollfd watched{socket, events, 0};
  return poll(&watched, 1, milliseconds) > 0;
}

/// The tools lie in `bin`, beside the folder of the file that holds this code.
static std::string findTool(StringRef tool) {
  Dl_info self;
  dladdr(reinterpret_cast<void *>(&findTool), &self);
  SmallString<128> path;
  std::ignore = sys::fs::real_path(self.dli_fname, path);
  return (sys::path::parent_path(sys::path::parent_path(path)) + "/bin/" + tool)
      .str();
}

namespace {
class ChildProcess : public Worker {
public:
  ChildProcess(StringRef tool, StringRef flag, StopRequest shouldStop)
      : program(findTool(tool)), flag(flag), shouldStop(std::move(shouldStop)) {
  }
  ~ChildProcess() override { reap(); }

  Expected<std::string> call(StringRef request, Seconds timeout) override;
  void stop() override { reap(); }

private:
  Error start();
  int reap();

  std::string program, flag;
  StopRequest shouldStop;
  pid_t child = 0;
  int socket = -1;
};
} // namespace

Error ChildProcess::start() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return missing(Twine("cannot make a socket: ") + strerror(errno));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], childSocket);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  // In a group of its own it misses Ctrl-C, and dies along with its children.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  char *arguments[] = {program.data(), flag.data(), nullptr};
  int status = posix_spawn(&child, program.c_str(), &actions, &attributes,
                           arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  socket = ends[0];
  if (status == 0)
    return Error::success();
  child = 0;
  close(socket);
  return missing("cannot start " + program + ": " + strerror(status));
}

/// Gives the child's wait status.
int ChildProcess::reap() {
  int status = 0;
  if (child == 0)
    return status;
  kill(-child, SIGKILL);
  while (isPassing(waitpid(child, &status, 0)))
    continue;
  close(socket);
  child = 0;
  return status;
}

Expected<std::string> ChildProcess::call(StringRef request, Seconds timeout) {
  if (child == 0)
    if (Error error = start())
      return error;
  auto deadline = std::chrono::steady_clock::now() + timeout;
  std::string impatience;
  auto wait = [&](short events) {
    while (impatience.empty() && !isReady(socket, events, pollMilliseconds)) {
      if (shouldStop && shouldStop())
        impatience = "interrupted";
      else if (std::chrono::steady_clock::now() > deadline)
        impatience =
            formatv("stopped after {0} s", llvm::format("%g", timeout.count()));
    }
    return impatience.empty();
  };
  if (sendLine(socket, request, wait))
    if (std::optional<std::string> reply = receiveLine(socket, wait))
      return std::move(*reply);

  int status = reap();
  if (!impatience.empty())
    return wrong(impatience);
  if (WIFSIGNALED(status))
    return wrong(Twine("its process died: ") + strsignal(WTERMSIG(status)));
  return wrong("its process ended with status " + Twine(WEXITSTATUS(status)));
}

std::unique_ptr<Worker> createChildProcess(StringRef tool, StringRef flag,
                                           StopRequest shouldStop) {
  return std::make_unique<ChildProcess>(tool, flag, std::move(shouldStop));
}

void serveParent(function_ref<std::string(StringRef)> answer) {
  auto wait = [](short events) {
    while (!isReady(childSocket, events, /*milliseconds=*/-1))
      continue;
    return true;
  };
  std::thread([wait] {
    wait(POLLRDHUP);
    _exit(0);
  }).detach();
  while (std::optional<std::string> request = receiveLine(childSocket, wait))
    if (!sendLine(childSocket, answer(*request), wait))
      break;
  _exit(0);
}

} // namespace kgen
