// The emulator as a device: it refuses the launches that a driver would, and
// runs the others a cluster at a time or, if they fit the machine, together.

#include "KGen/Emulator/Emulator.h"
#include "Jit.h"
#include "KGen/Runtime/Error.h"
#include "Machine.h"
#include "TensorBox.h"
#include <future>
#include <numeric>

using namespace kgen;
using namespace kgen::emulator;
using llvm::Error;
using llvm::formatv;

constexpr int64_t maxSharedBytes = 227 << 10;

static Error checkGrid(const Kernel &kernel, const Grid &grid,
                       int64_t multiprocessors) {
  if (grid.isCooperative && grid.blocks > multiprocessors)
    return badInput(formatv("has {0} blocks, but only {1} can be co-resident",
                            grid.blocks, multiprocessors));
  int64_t maxThreads =
      std::min<int64_t>(1024, kernel.maxThreads.value_or(1024));
  if (grid.threads < 1 || grid.threads > maxThreads)
    return badInput(formatv("has {0} threads a block, but may have 1 to {1}",
                            grid.threads, maxThreads));
  if (kernel.requiredThreads.value_or(grid.threads) != grid.threads)
    return badInput(formatv("has {0} threads a block, but its reqntid is {1}",
                            grid.threads, *kernel.requiredThreads));
  if (grid.cluster < 1 || grid.cluster > 8)
    return badInput(
        formatv("has {0} blocks a cluster, but may have 1 to 8", grid.cluster));
  if (kernel.requiredCluster.value_or(grid.cluster) != grid.cluster)
    return badInput(formatv("has {0} blocks a cluster, but its cluster_dim is "
                            "{1}",
                            grid.cluster, *kernel.requiredCluster));
  if (grid.blocks > INT32_MAX || grid.blocks % grid.cluster)
    return badInput(formatv("has {0} blocks, but needs a multiple of {1} below "
                            "2^31",
                            grid.blocks, grid.cluster));
  if (grid.sharedBytes < 0 || grid.sharedBytes > maxSharedBytes)
    return badInput(formatv("has {0} bytes of shared memory, but may have {1}",
                            grid.sharedBytes, maxSharedBytes));
  return Error::success();
}

static llvm::Expected<std::vector<uint64_t>>
packArguments(const Kernel &kernel, llvm::ArrayRef<Argument> arguments) {
  if (arguments.size() != kernel.takesTensorMap.size())
    return badInput(formatv("takes {0} arguments, but is given {1}",
                            kernel.takesTensorMap.size(), arguments.size()));
  std::vector<uint64_t> words;
  for (auto [i, argument] : llvm::enumerate(arguments)) {
    const auto *map = std::get_if<TensorMap>(&argument);
    if (kernel.takesTensorMap[i] != (map != nullptr))
      return badInput(formatv("parameter {0} must be `byval` exactly if it is "
                              "a tensor map",
                              i));
    if (map && !map->isEmpty())
      if (Error error = validate(*map))
        return withContext(formatv("parameter {0} is an invalid tensor map", i),
                           std::move(error));
    words.push_back(map ? reinterpret_cast<uint64_t>(map)
                        : std::get<uint64_t>(argument));
  }
  return words;
}

/// Up to `seats` clusters take turns, in a new order each round. Most end in
/// their first turn, before the next has started.
static Error runClusters(LaunchState &launch, size_t seats) {
  int64_t count = launch.call.grid.blocks / launch.call.grid.cluster;
  // A step that is coprime to the count visits each cluster once.
  int64_t first = launch.random(), step;
  do
    step = launch.random();
  while (std::gcd(step, count) != 1);

  std::vector<std::unique_ptr<Cluster>> resident;
  for (int64_t started = 0; started < count || !resident.empty();) {
    if (started < count && resident.size() < seats) {
      if (launch.isOverdue())
        return wrong(formatv("has run {0} of {1} clusters after {2:f1} s",
                             started, count, launch.options.timeout.count()));
      resident.push_back(std::make_unique<Cluster>(
          launch, (first + started++ * step) % count));
    }
    llvm::shuffle(resident.begin(), resident.end(), launch.random);
    for (std::unique_ptr<Cluster> &cluster : resident)
      if (Error error = cluster->advance())
        return error;
    llvm::erase_if(resident, [](auto &each) { return each->liveThreads == 0; });
  }
  return Error::success();
}

static Error run(const Kernel &kernel, const KernelCall &call,
                 const EmulatorOptions &options,
                 const std::atomic<bool> &isCancelled) {
  const Grid &grid = call.grid;
  LaunchState launch{.kernel = kernel,
                     .call = call,
                     .options = options,
                     .isCancelled = isCancelled,
                     .random = std::minstd_rand(options.seed + 1),
                     .start = std::chrono::steady_clock::now()};
  if (Error error =
          packArguments(kernel, call.arguments).moveInto(launch.arguments))
    return error;
  // Only a grid that fits the machine may have blocks that wait for others.
  int64_t blocksAtOnce =
      grid.blocks <= options.multiprocessors ? grid.blocks : grid.cluster;
  if (Error error =
          StackPool::create(blocksAtOnce * grid.threads, kernel.stackBytes)
              .moveInto(launch.stacks))
    return error;
  return runClusters(launch, blocksAtOnce / grid.cluster);
}

/// The cooperative launch that may be running, on a thread of its own.
struct emulator::Background {
  bool endsWithin(Device::Seconds time) const {
    return !outcome.valid() ||
           outcome.wait_for(time) == std::future_status::ready;
  }
  Error finish() { return outcome.valid() ? outcome.get() : Error::success(); }

  std::atomic<bool> isCancelled = false;
  std::future<Error> outcome;
};

namespace {
class EmulatedCode : public Code {
public:
  EmulatedCode(CompiledKernels compiled, EmulatorOptions options,
               Background &background)
      : compiled(std::move(compiled)), options(options),
        background(background) {}

  Error launch(const KernelCall &call, Stream) const override {
    auto kernel = llvm::find_if(compiled.kernels, [&](const Kernel &each) {
      return each.name == call.kernel;
    });
    if (kernel == compiled.kernels.end())
      return badInput("no kernel is named " + call.kernel);
    if (Error error = checkGrid(*kernel, call.grid, options.multiprocessors))
      return withContext("kernel " + call.kernel, std::move(error));
    if (Error error = background.finish())
      return error;
    auto work = [this, kernel, call] {
      return withContext("kernel " + kernel->name,
                         run(*kernel, call, options, background.isCancelled));
    };
    if (!call.grid.isCooperative)
      return work();
    background.outcome = std::async(std::launch::async, work);
    return Error::success();
  }

private:
  CompiledKernels compiled;
  EmulatorOptions options;
  Background &background;
};
} // namespace

Emulator::Emulator(EmulatorOptions options)
    : options(options), background(std::make_unique<Background>()) {
  facts.name = "Emulator";
  facts.processors = options.multiprocessors;
  facts.computeCapability = 90;
  facts.sharedBytes = maxSharedBytes;
}

Emulator::~Emulator() = default;

llvm::Expected<bool> Emulator::isIdle() {
  if (!background->endsWithin(Seconds(0)))
    return false;
  if (Error error = background->finish())
    return error;
  return true;
}

Error Emulator::synchronize(Seconds timeout) {
  background->isCancelled = !background->endsWithin(timeout);
  Error error = background->finish();
  background->isCancelled = false;
  return error;
}

llvm::Expected<std::unique_ptr<Code>>
Emulator::load(llvm::StringRef bitcode) const {
  llvm::Expected<CompiledKernels> compiled = compileKernels(bitcode);
  if (!compiled)
    return compiled.takeError();
  return std::make_unique<EmulatedCode>(std::move(*compiled), options,
                                        *background);
}
