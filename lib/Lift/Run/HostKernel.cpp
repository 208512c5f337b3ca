// Blocks run one after another. A block's threads are fibers, each of which
// runs until it ends or waits at a barrier.

#include "../../Emulator/Fiber.h"
#include "../Cuda/Prelude.h"
#include "Compilers.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Files.h"
#include "KGen/Support/ForeignText.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"

#include <dlfcn.h>

using namespace llvm;
using kgen::emulator::Fiber;
using kgen::emulator::StackPool;

namespace kgen::lift {

constexpr size_t warpThreads = 32, stackBytes = 512 << 10;

namespace {
using Triple = std::array<unsigned, 3>;

/// `kgen_thread` of Builtins.cuh.
struct ThreadView {
  Triple thread, block, threads, blocks;
  void *shared, *scheduler;
  void (*wait)(void *scheduler, bool forBlock);
};

using Entry = void (*)(const uint64_t *arguments);

class Scheduler {
public:
  Scheduler(Entry entry, ThreadView &view, const LaunchShape &shape,
            const uint64_t *arguments, StackPool stacks);

  void runGrid();

private:
  enum class Status { Ready, AtWarpBarrier, AtBlockBarrier, Done };
  struct Thread {
    Triple position;
    Status status = Status::Ready;
    char *stack = nullptr;
    Fiber fiber = {};
  };

  void runBlock();
  void resume(Thread &thread);
  void suspend(Status status);
  static bool release(MutableArrayRef<Thread> threads, Status barrier);

  Entry entry;
  ThreadView &view;
  const uint64_t *arguments;
  StackPool stacks;
  std::vector<Thread> threads;
  std::vector<long double> shared;
  Fiber own;
  Thread *running = nullptr;
};
} // namespace

static void forEachPosition(const Triple &sizes,
                            function_ref<void(Triple)> visit) {
  for (unsigned z : seq(sizes[2]))
    for (unsigned y : seq(sizes[1]))
      for (unsigned x : seq(sizes[0]))
        visit({x, y, z});
}

Scheduler::Scheduler(Entry entry, ThreadView &view, const LaunchShape &shape,
                     const uint64_t *arguments, StackPool stacks)
    : entry(entry), view(view), arguments(arguments), stacks(std::move(stacks)),
      shared(shape.sharedBytes / sizeof(long double) + 1) {
  view = {.threads = shape.block,
          .blocks = shape.grid,
          .shared = shared.data(),
          .scheduler = this,
          .wait = [](void *self, bool forBlock) {
            static_cast<Scheduler *>(self)->suspend(
                forBlock ? Status::AtBlockBarrier : Status::AtWarpBarrier);
          }};
  forEachPosition(shape.block,
                  [&](Triple position) { threads.push_back({position}); });
}

void Scheduler::suspend(Status status) {
  running->status = status;
  running->fiber.switchTo(own);
}

void Scheduler::resume(Thread &thread) {
  if (!thread.stack) {
    thread.stack = stacks.take();
    thread.fiber.prepare(
        thread.stack,
        [](void *argument) {
          auto *self = static_cast<Scheduler *>(argument);
          self->entry(self->arguments);
          self->suspend(Status::Done);
        },
        this);
  }
  running = &thread;
  view.thread = thread.position;
  own.switchTo(thread.fiber);
  if (thread.status == Status::Done)
    stacks.giveBack(std::exchange(thread.stack, nullptr));
}

bool Scheduler::release(MutableArrayRef<Thread> threads, Status barrier) {
  bool hasReleased = false;
  for (Thread &thread : threads)
    if (thread.status == barrier)
      thread.status = Status::Ready, hasReleased = true;
  return hasReleased;
}

void Scheduler::runBlock() {
  release(threads, Status::Done);
  do {
    for (size_t first = 0; first < threads.size(); first += warpThreads) {
      auto warp =
          MutableArrayRef(threads).drop_front(first).take_front(warpThreads);
      do {
        for (Thread &thread : warp)
          if (thread.status == Status::Ready)
            resume(thread);
      } while (release(warp, Status::AtWarpBarrier));
    }
  } while (release(threads, Status::AtBlockBarrier));
}

void Scheduler::runGrid() {
  forEachPosition(view.blocks, [&](Triple block) {
    view.block = block;
    runBlock();
  });
}

/// One block runs at a time, so shared memory is static.
static std::string rewriteSharedMemory(std::string source) {
  for (auto [pattern, replacement] :
       {std::pair("extern +(volatile +)?__shared__( "
                  "+__align__\\([^)]*\\))?([^;[]*[ *])"
                  "([A-Za-z_0-9]+) *\\[ *\\]",
                  "\\3 *const \\4 = (\\3 *)kgen_thread.shared"),
        {"static +__shared__|__shared__ +static", "__shared__"}})
    for (Regex regex(pattern); regex.match(source);)
      source = regex.sub(replacement, source);
  return source;
}

static std::string writeProgram(const Kernel &kernel) {
  std::string arguments, globals;
  for (auto [at, parameter] : enumerate(kernel.parameters))
    if (parameter.symbol.empty())
      arguments +=
          formatv("{0}kgen_argument{{slots + {1}}", at ? ", " : "", at);
    else
      globals += formatv("(uint64_t)&{0}, sizeof({0}), ", parameter.symbol);
  return getPrelude() +
         rewriteSharedMemory(
             dropIncludes(kernel.source, [](StringRef) { return false; })) +
         writeSignatureCheck(kernel) + "uint64_t kgen_globals[] = {" + globals +
         "0};\n" + "extern \"C\" void kgen_entry(const uint64_t *slots) { " +
         kernel.name + "(" + arguments + "); }\n";
}

/// The library is linked with nothing but mathematics, as a kernel is.
static Error compileLibrary(const std::string &source,
                            const std::string &library,
                            const std::string &log) {
  ErrorOr<std::string> compiler = sys::findProgramByName("clang++-22");
  if (!compiler)
    return missing("running CUDA with no GPU needs clang++-22 on PATH");
  StringRef arguments[] = {*compiler,
                           "-std=c++17",
                           "-O2",
                           "-w",
                           "-fwrapv",
                           "-fno-strict-aliasing",
                           "-fno-gnu-inline-asm",
                           "-fno-exceptions",
                           "-fno-rtti",
                           "-fno-threadsafe-statics",
                           "-ferror-limit=3",
                           "-nostdinc",
                           "-nostdlib",
                           "-shared",
                           "-fPIC",
                           "-fuse-ld=lld",
                           "-Wl,-z,defs,-Bsymbolic",
                           source,
                           "-lm",
                           "-lgcc",
                           "-o",
                           library};
  if (sys::ExecuteAndWait(*compiler, arguments, std::nullopt, {"", log, log}) ==
      0)
    return Error::success();
  return badInput("it does not compile as host C++: " +
                  expectedToOptional(readFile(log, 1 << 20)).value_or(""));
}

Expected<ForeignKernel> compileForHost(const Kernel &kernel) {
  SmallString<128> folder;
  if (std::error_code error =
          sys::fs::createUniqueDirectory("kgen-lift", folder))
    return missing("cannot make a temporary folder: " + error.message());
  scope_exit remove([&] { std::ignore = sys::fs::remove_directories(folder); });
  std::string source = (folder + "/kernel.cpp").str(), path = source + ".so";
  if (Error error = replaceFile(
          source, [&](raw_ostream &os) { os << writeProgram(kernel); }))
    return error;
  if (Error error = compileLibrary(source, path, source + ".log"))
    return error;
  std::shared_ptr<void> library(dlopen(path.c_str(), RTLD_NOW),
                                [](void *handle) {
                                  if (handle)
                                    dlclose(handle);
                                });
  if (!library)
    return missing(Twine("cannot load the kernel: ") + dlerror());
  auto entry = reinterpret_cast<Entry>(dlsym(library.get(), "kgen_entry"));
  auto *view = static_cast<ThreadView *>(dlsym(library.get(), "kgen_thread"));
  ForeignKernel loaded;
  for (auto *global =
           static_cast<Extent *>(dlsym(library.get(), "kgen_globals"));
       global->address; ++global)
    loaded.globals.push_back(*global);
  loaded.launch = [library, entry,
                   view](const LaunchShape &shape,
                         ArrayRef<uint64_t> arguments) -> Error {
    const Triple &block = shape.block;
    auto stacks =
        StackPool::create(size_t(block[0]) * block[1] * block[2], stackBytes);
    if (!stacks)
      return stacks.takeError();
    Scheduler(entry, *view, shape, arguments.data(), std::move(*stacks))
        .runGrid();
    return Error::success();
  };
  return loaded;
}

} // namespace kgen::lift
