#include "Command.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Files.h"
#include "KGen/Support/ForeignText.h"
#include "KGen/Support/ScratchFolder.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace llvm;

namespace kgen::serve {

constexpr int pollMilliseconds = 20;
constexpr size_t mostOutputBytes = 32 << 20, mostLogBytes = 32 << 10,
                 mostLineBytes = 4 << 10;

std::string findInstalled(const Twine &path) {
  std::string self = sys::fs::getMainExecutable("kgen-serve", nullptr);
  return (sys::path::parent_path(sys::path::parent_path(self)) + "/" + path)
      .str();
}

Error Output::getError() const {
  if (status == 0)
    return Error::success();
  // Progress and notes come before the first error.
  size_t first = std::min(log.find("error: "), log.size());
  StringRef text = StringRef(log).substr(log.rfind('\n', first) + 1);
  if (text.starts_with("kgen-") && text.contains("error: "))
    text = text.split("error: ").second;
  if (text.trim().empty())
    text = log;
  bool isKnown = status <= static_cast<int>(ErrorKind::Missing);
  return make_error<Failure>(
      isKnown ? static_cast<ErrorKind>(status) : ErrorKind::Wrong,
      text.trim().empty() ? "the tool ended with status " + itostr(status)
                          : text.trim().str());
}

Command &Command::add(const Twine &flag) {
  flags.push_back(flag.str());
  return *this;
}

Command &Command::addAll(ArrayRef<std::string> more) {
  append_range(flags, more);
  return *this;
}

Command &Command::addFile(StringRef prefix, StringRef name, StringRef text) {
  files.push_back({prefix.str(), name.str(), text.str()});
  return *this;
}

Command &Command::setInput(StringRef text) {
  input = text;
  return *this;
}

/// The temporary folder means nothing to whoever reads the text.
static std::string hideFolder(StringRef text, StringRef folder) {
  return join(split(text, folder), "");
}

/// `posix_spawn` cannot tie a child's life to ours. The child leads a process
/// group, so that its own children can be killed with it.
static pid_t spawn(std::vector<std::string> words, const std::string &folder,
                   int log) {
  std::vector<char *> arguments;
  for (std::string &word : words)
    arguments.push_back(word.data());
  arguments.push_back(nullptr);
  // A tool that is killed cannot remove its temporary files, so they join ours.
  std::string temporary = "TMPDIR=" + folder;
  std::vector<char *> variables{temporary.data()};
  for (char **each = environ; *each; ++each)
    if (!StringRef(*each).starts_with("TMPDIR="))
      variables.push_back(*each);
  variables.push_back(nullptr);
  std::string in = folder + "in", out = folder + "out";

  pid_t parent = getpid(), child = fork();
  if (child > 0)
    setpgid(child, child);
  if (child != 0)
    return child;
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  signal(SIGPIPE, SIG_DFL);
  if (getppid() == parent && dup2(log, STDERR_FILENO) >= 0 &&
      dup2(open(in.c_str(), O_RDONLY), STDIN_FILENO) >= 0 &&
      dup2(creat(out.c_str(), S_IRUSR | S_IWUSR), STDOUT_FILENO) >= 0) {
    // cpp-httplib's sockets would otherwise stay open in the child.
    closefrom(STDERR_FILENO + 1);
    execve(arguments.front(), arguments.data(), variables.data());
  }
  _exit(static_cast<int>(ErrorKind::Missing));
}

/// Leaves the child unreaped, so that its group's number stays its own.
static bool hasEnded(pid_t child) {
  siginfo_t info{};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

/// Passes on the child's lines until it ends. False if it is to stop first.
static bool follow(pid_t child, int log, const StopRequest &shouldStop,
                   function_ref<void(StringRef)> onLine) {
  std::string line;
  std::array<char, mostLineBytes> piece;
  while (!shouldStop()) {
    bool isLast = hasEnded(child);
    pollfd watched{log, POLLIN, 0};
    ssize_t count = poll(&watched, 1, isLast ? 0 : pollMilliseconds) > 0
                        ? read(log, piece.data(), piece.size())
                        : 0;
    for (char each : StringRef(piece.data(), std::max<ssize_t>(count, 0)))
      if (each == '\n')
        onLine(std::exchange(line, ""));
      else if (line.size() <= mostLineBytes)
        line += each;
    if (isLast && count <= 0) {
      if (!line.empty())
        onLine(line);
      return true;
    }
  }
  return false;
}

static Expected<Output> runIn(const std::string &folder, StringRef tool,
                              std::vector<std::string> words,
                              const Watch &watch) {
  // Our copy of the writing end stays open, so `poll` waits even at the end.
  int log[2];
  if (pipe2(log, O_CLOEXEC) != 0)
    return missing("cannot make a pipe: " + sys::StrError());
  scope_exit closer([&] { for_each(log, close); });
  pid_t child = spawn(std::move(words), folder, log[1]);
  if (child < 0)
    return missing("cannot start " + tool + ": " + sys::StrError());

  Output output;
  bool isWhole = follow(child, log[0], watch.shouldStop, [&](StringRef raw) {
    std::string line = makePrintable(hideFolder(raw, folder), mostLineBytes);
    if (watch.onLine)
      watch.onLine(line);
    output.log += line + '\n';
    while (output.log.size() > mostLogBytes)
      output.log.erase(0, output.log.find('\n') + 1);
  });
  kill(-child, SIGKILL);
  int status = 0;
  sys::RetryAfterSignal(-1, waitpid, child, &status, 0);
  if (!isWhole)
    return wrong(tool + " was stopped");
  if (WIFSIGNALED(status))
    return wrong(tool + " died: " + strsignal(WTERMSIG(status)) + "\n" +
                 output.log);

  Expected<std::string> out = readFile(folder + "out", mostOutputBytes);
  if (!out)
    return withContext(tool + "'s output", out.takeError());
  output.status = WEXITSTATUS(status);
  output.out = json::isUTF8(*out) ? hideFolder(*out, folder) : *out;
  return output;
}

Expected<Output> Command::run(const Watch &watch) const {
  std::vector<std::string> words{findInstalled("bin/" + tool)};
  if (!sys::fs::can_execute(words.front()))
    return missing("there is no " + words.front());
  auto scratch = ScratchFolder::create();
  if (!scratch)
    return scratch.takeError();

  std::string folder = **scratch / "";
  auto write = [&](const std::string &name, StringRef text) {
    return replaceFile(folder + name, [&](raw_ostream &os) { os << text; });
  };
  if (Error error = write("in", input))
    return error;
  for (const auto &[prefix, name, text] : files) {
    if (Error error = write(name, text))
      return error;
    words.push_back(prefix + folder + name);
  }
  append_range(words, flags);
  return runIn(folder, tool, std::move(words), watch);
}

Expected<std::string> Command::read(const Watch &watch) const {
  Expected<Output> output = run(watch);
  if (!output)
    return output.takeError();
  if (Error error = output->getError())
    return error;
  return std::move(output->out);
}

} // namespace kgen::serve
