#include "KGen/Measure/Reference.h"

#include "Freedoms.h"
#include "KGen/Conversion/Passes.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Transforms/SampleOutputs.h"
#include "KGen/Dialect/KGen/Transforms/StaticRanges.h"
#include "KGen/Measure/Analysis.h"
#include "KGen/Measure/Harness.h"
#include "KGen/Measure/Inputs.h"
#include "KGen/Runtime/Error.h"
#include "Nudge.h"
#include "Races.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen;
using llvm::Expected;

namespace kgen {

/// Of `PlainCost`, on one core and on one multiprocessor. The latter is bound
/// by uncoalesced loads, at about one a clock.
constexpr double cpuInstructionsPerSecond = 3e9;
constexpr double gpuInstructionsPerSecond = 9e9;

/// A sample need not use all the time that a full check may take.
constexpr double sampleShareOfTime = 0.25;
constexpr int64_t smallestSample = 2;
constexpr Device::Seconds longestCheck{300};

static Expected<Program> compileLoops(ModuleOp isolated,
                                      Reference::Precision precision,
                                      const CompileOptions &options) {
  auto lower = [&](OpPassManager &passes) {
    passes.addPass(precision == Reference::Precision::Plain
                       ? createChoosePrecision()
                       : createWidenOutputs());
    passes.addPass(createConvertKGenToLoops({.gpu = options.target.isGpu}));
  };
  return compile(isolated, lower, options);
}

Expected<Program> compileNaive(ModuleOp fixed, const CompileOptions &options) {
  return compileLoops(*isolateReductions(fixed), Reference::Precision::Plain,
                      options);
}

Device::Seconds estimatePlainTime(ModuleOp isolated, const Device &device) {
  const DeviceFacts &facts = device.getFacts();
  double rate = facts.computeCapability > 0 ? gpuInstructionsPerSecond
                                            : cpuInstructionsPerSecond;
  return Device::Seconds(getPlainCost(isolated).instructions / rate /
                         static_cast<double>(facts.processors));
}

Device::Seconds getTimeout(Device::Seconds plainTime) {
  return Device::Seconds(20) + 4 * std::min(plainTime, longestCheck);
}

/// Ascending positions in [0, `size`): some at each edge, and between them one
/// from each of many equal stretches, so that few tiles go unvisited.
static HostTensor drawPositions(int64_t size, int64_t count, uint64_t seed) {
  HostTensor positions =
      llvm::cantFail(HostTensor::allocate("", ElementType::Int64, {count}));
  int64_t edge = std::clamp<int64_t>(count / 8, 1, 16);
  int64_t stretches = count - 2 * edge;
  auto getStart = [&](int64_t stretch) {
    return edge + static_cast<int64_t>(static_cast<__int128>(size - 2 * edge) *
                                       stretch / stretches);
  };
  for (int64_t at = 0; at < count; ++at) {
    int64_t position = at < edge ? at : size - (count - at);
    if (int64_t stretch = at - edge; 0 <= stretch && stretch < stretches) {
      uint64_t length = getStart(stretch + 1) - getStart(stretch);
      position = getStart(stretch) +
                 static_cast<int64_t>(getRandomBits(seed, at) % length);
    }
    storeInteger(ElementType::Int64, position, positions.getData(), at);
  }
  return positions;
}

namespace {
/// A definition with at most `limit` positions of each output dimension.
struct Sample {
  Sample(ModuleOp isolated, int64_t limit)
      : module(isolated.clone()), limit(limit),
        sizes(sampleOutputs(*module->getOps<OperatorOp>().begin(), limit)) {}

  OwningOpRef<ModuleOp> module;
  int64_t limit;
  SmallVector<int64_t> sizes;
};
} // namespace

static int64_t getLargestRange(ModuleOp module) {
  int64_t largest = smallestSample;
  module.walk([&](StatementOp statement) {
    for (int64_t range : getStaticRanges(statement))
      largest = std::max(largest, range);
  });
  return largest;
}

static Expected<Sample> chooseSample(ModuleOp isolated, const Device &device,
                                     const ReferenceLimits &limits) {
  auto fits = [&](const Sample &sample, Device::Seconds time) {
    return estimatePlainTime(*sample.module, device) <= time &&
           getPlainCost(*sample.module).bytes <= limits.bytes;
  };
  Sample sample(isolated, getLargestRange(isolated));
  if (fits(sample, limits.time))
    return sample;

  Sample smallest(isolated, smallestSample);
  if (double bytes = getPlainCost(*smallest.module).bytes; bytes > limits.bytes)
    return badInput(llvm::formatv(
        "the check needs {0:F1} GB of memory for even the smallest sample, but "
        "its limit is {1:F1} GB; use smaller sizes, or skip the check",
        bytes / 1e9, limits.bytes / 1e9));
  Device::Seconds least = estimatePlainTime(*smallest.module, device);
  if (least > longestCheck)
    return badInput(llvm::formatv(
        "the check would take about {0:F0} s for even the smallest sample, but "
        "its limit is {1:F0} s; use smaller sizes, or skip the check",
        least.count(), longestCheck.count()));
  // Where most of the work is needed by any sample, take a good part.
  Device::Seconds time =
      std::max(limits.time * sampleShareOfTime, 1.25 * least);
  while (sample.limit > smallestSample && !fits(sample, time))
    sample = Sample(isolated, std::max(smallestSample, sample.limit / 3 * 2));
  return sample;
}

Expected<Reference> Reference::create(ModuleOp fixed, Device &device,
                                      const ReferenceLimits &limits,
                                      uint64_t seed) {
  Expected<Sample> sample =
      chooseSample(*isolateReductions(fixed), device, limits);
  if (!sample)
    return sample.takeError();
  Reference reference(device);
  reference.module = std::move(sample->module);
  for (int64_t size : sample->sizes) {
    reference.sampleBySize[size] = reference.samples.size();
    reference.samples.push_back(
        drawPositions(size, sample->limit, getRandomBits(seed, size)));
  }
  return reference;
}

Expected<std::vector<HostTensor>>
Reference::evaluate(Precision precision, ArrayRef<TensorView> inputs,
                    double nudgeShare, ArrayRef<TensorView> winners) const {
  OwningOpRef<ModuleOp> copy = module.get().clone();
  if (nudgeShare != 0)
    nudge(*copy, nudgeShare);
  std::vector<TensorView> arguments = inputs;
  arguments.insert(arguments.end(), samples.begin(), samples.end());
  if (!winners.empty())
    for (size_t output : settleRaces(*copy))
      arguments.push_back(winners[output]);
  if (precision == Precision::Permitted) {
    takeFreedoms(*copy);
    copy = isolateReductions(*copy);
  }
  Expected<Program> program =
      compileLoops(*copy, precision, getDefaultOptions(*device));
  if (!program)
    return program.takeError();
  Expected<Executable> executable = Executable::load(*program, *device);
  if (!executable)
    return executable.takeError();
  // Plain loops always end, but one thread may have a long way to go.
  return executable->run(arguments, getTimeout(longestCheck));
}

bool Reference::hasRaces() const { return ::kgen::hasRaces(module.get()); }

Shape Reference::locate(const TensorView &part, int64_t position,
                        ArrayRef<int64_t> whole) const {
  Shape indices = getIndices(part.shape, position);
  for (auto [index, held, size] : llvm::zip_equal(indices, part.shape, whole))
    if (held != size)
      index = loadInteger(ElementType::Int64,
                          samples[sampleBySize.at(size)].bytes.data(), index);
  return indices;
}

} // namespace kgen
