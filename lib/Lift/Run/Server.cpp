#include "Server.h"

#include "../Recovery/Analyze.h"
#include "Compilers.h"
#include "KGen/Measure/Job.h"
#include "KGen/Runtime/CpuDevice.h"
#include "KGen/Runtime/Error.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace llvm;

namespace kgen::lift {

using Task = Request::Task;

/// A kernel of the user's rounds in its own order, and so gets more room than
/// one of KGen's.
constexpr double slack = 2;
/// For thousands of roundings to 16 bits, which a definition does not make.
constexpr double narrowSlack = 32;
constexpr Device::Seconds referenceTime{2};

Error Server::openDevice(StringRef name) {
  if (!device && name != "cpu") {
    Error error = GpuDevice::open().moveInto(device);
    if (error && name == "gpu")
      return error;
    consumeError(std::move(error));
  }
  if (!device)
    device = std::make_unique<CpuDevice>();
  return Error::success();
}

Expected<Executable> Server::load(const Kernel &kernel,
                                  const Problem &problem) {
  ForeignKernel &code = compiled[kernel.name + kernel.source];
  auto *gpu = dynamic_cast<GpuDevice *>(device.get());
  if (!code.launch)
    if (Error error =
            (gpu ? compileForGpu(kernel, *gpu) : compileForHost(kernel))
                .moveInto(code))
      return error;
  return problem.bind(kernel, code, *device);
}

Error Server::runOriginal(const Request &request, Case &test) {
  Expected<Executable> executable = load(request.original, test.problem);
  if (!executable)
    return executable.takeError();
  return executable
      ->runWatched(test.problem.inputs, Device::Seconds(request.seconds))
      .moveInto(test.outputs);
}

static void mapElements(HostTensor &tensor, function_ref<double(double)> map) {
  char *data = tensor.getData();
  forEachChunk(countElements(tensor), [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at)
      storeDouble(tensor.type, map(loadDouble(tensor.type, data, at)), data,
                  at);
  });
}

/// Nothing says what an interface's integers are for, so any may be a
/// subscript.
static void keepIntegersInRange(Problem &problem) {
  double smallest = INFINITY;
  for (const TensorView &input : problem.inputs)
    for (int64_t size : input.shape)
      if (size > 1)
        smallest = std::min(smallest, static_cast<double>(size));
  for (HostTensor &tensor : problem.generated)
    if (!isFloat(tensor.type) && getByteSize(tensor.type) > 1)
      mapElements(tensor, [&](double value) {
        return std::fmod(std::abs(value), smallest);
      });
}

/// Whether a result is one that a wrong kernel would not give by accident.
static bool isTelling(ArrayRef<HostTensor> outputs, const Problem &problem) {
  bool hasChanged = false;
  for (auto [output, spec] :
       zip_equal(outputs, problem.sizes.signature.outputs)) {
    int64_t count = std::min<int64_t>(countElements(output), 1 << 16), nans = 0;
    for (int64_t at = 0; at < count; ++at)
      nans += std::isnan(loadDouble(output.type, output.bytes.data(), at));
    if (4 * nans > count)
      return false;
    hasChanged |= output.bytes != problem.inputs[*spec.updates].bytes;
  }
  return hasChanged;
}

Expected<Server::Case> Server::createCase(const Request &request) {
  Expected<Problem> problem =
      Problem::create(request.definition, request.sizes, context, *device,
                      request.seed, request.inputs);
  if (!problem)
    return problem.takeError();
  Case test{std::move(*problem), {}};
  if (request.task == Task::Try)
    keepIntegersInRange(test.problem);
  if (Error error = runOriginal(request, test))
    return error;
  if (request.task != Task::Try || isTelling(test.outputs, test.problem))
    return test;
  for (HostTensor &tensor : test.problem.generated)
    mapElements(tensor, [](double value) { return std::abs(value); });
  if (Error error = runOriginal(request, test))
    return error;
  if (!isTelling(test.outputs, test.problem))
    return wrong(
        "it changes nothing, or gives mostly NaN, as it would if it read "
        "outside its tensors");
  return test;
}

Error Server::time(ArrayRef<Executable> executables, const Problem &problem,
                   const Request &request, Answer &answer) {
  auto rotation = createRotation(*device, executables.front(), problem.inputs);
  if (!rotation)
    return rotation.takeError();
  std::vector<Contender> contenders;
  for (const Executable &executable : executables)
    contenders.emplace_back(
        [&](const Operands &operands) { return executable.launch(operands); });
  auto timings = timeInTurns(*device, contenders, *rotation,
                             Device::Seconds(request.seconds));
  if (!timings)
    return timings.takeError();
  for (const Timing &timing : *timings) {
    answer.seconds.push_back(timing.median);
    answer.spreads.push_back(timing.spread);
  }
  return Error::success();
}

static Error judge(Checker &checker, ArrayRef<HostTensor> outputs,
                   Answer &answer) {
  auto checks = checker.check(getViews(outputs));
  if (!checks)
    return checks.takeError();
  for (const OutputCheck &check : *checks) {
    if (check.getVerdict() == Verdict::Wrong)
      return wrong(check.fault);
    answer.isInconclusive |= check.getVerdict() == Verdict::Inconclusive;
  }
  return Error::success();
}

Error Server::compareWithDefinition(const Request &request, const Case &test,
                                    Answer &answer) {
  const Problem &problem = test.problem;
  ReferenceLimits limits{
      referenceTime,
      cantFail(getSpareBytes(problem.sizes.signature, *device)) / 8};
  auto reference =
      Reference::create(*problem.fixed, *device, limits, request.seed);
  if (!reference)
    return reference.takeError();
  auto checker =
      Checker::create(*problem.fixed, std::move(*reference), problem.inputs);
  if (!checker)
    return checker.takeError();
  checker->scaleTolerances(request.original.accumulatesNarrowly ? narrowSlack
                                                                : slack);
  if (Error error = judge(*checker, test.outputs, answer))
    return withContext("by the definition, the kernel's result is wrong",
                       std::move(error));
  if (request.task == Task::Compare)
    return Error::success();

  std::vector<Executable> executables;
  mlir::kgen::CompileOptions options = mlir::kgen::getDefaultOptions(*device);
  for (const std::string &schedule : request.schedules) {
    options.schedule = schedule;
    auto program = mlir::kgen::compile(*problem.module, options);
    if (!program)
      return program.takeError();
    auto executable =
        Executable::load(*program, *device, problem.sizes.dynamicAxes);
    if (!executable)
      return executable.takeError();
    executables.push_back(std::move(*executable));
  }
  executables.push_back(cantFail(load(request.original, problem)));
  return time(executables, problem, request, answer);
}

static double getTolerance(ElementType type) {
  switch (type) {
  case ElementType::Float64:
    return 1e-11;
  case ElementType::Float16:
    return 0x1p-9;
  case ElementType::BFloat16:
    return 0x1p-6;
  default:
    return 1e-4;
  }
}

static Error compareOutput(const HostTensor &got, const HostTensor &original,
                           double scatter) {
  if (got.bytes == original.bytes)
    return Error::success();
  auto wide = HostTensor::allocate(got.name, ElementType::Float64, got.shape);
  if (!wide)
    return wide.takeError();
  forEachChunk(countElements(got), [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at)
      storeDouble(wide->type, loadDouble(got.type, original.bytes.data(), at),
                  wide->getData(), at);
  });
  Comparison comparison = compare(got, isFloat(got.type) ? *wide : original,
                                  slack * scatter * getTolerance(got.type));
  if (!comparison.firstWrong)
    return Error::success();
  int64_t at = *comparison.firstWrong;
  return wrong(formatv("{0} is {1:E6}, but the original's is {2:E6} ({3} of "
                       "{4} elements differ)",
                       nameElement(got.name, getIndices(got.shape, at)),
                       loadDouble(got.type, got.bytes.data(), at),
                       loadDouble(got.type, original.bytes.data(), at),
                       comparison.wrong, comparison.checked));
}

/// Atomics add in any order. A rival gets several times the room that the
/// original needs to agree with itself, up to a limit.
Error Server::measureScatter(const Request &request, Case &test) {
  constexpr double margin = 8, most = 64;
  std::vector<HostTensor> first = std::move(test.outputs);
  if (Error error = runOriginal(request, test))
    return error;
  for (auto [again, original] : zip_equal(test.outputs, first))
    while (test.scatter < most &&
           errorToBool(compareOutput(again, original, test.scatter / margin)))
      test.scatter *= 2;
  return Error::success();
}

Error Server::compareWithOriginal(const Request &request, const Case &test,
                                  Answer &answer) {
  std::vector<Executable> executables;
  for (const Kernel &rival : request.rivals) {
    Expected<Executable> executable = load(rival, test.problem);
    if (!executable)
      return executable.takeError();
    executables.push_back(std::move(*executable));
  }
  auto outputs = executables.back().runWatched(
      test.problem.inputs, Device::Seconds(request.seconds));
  if (!outputs)
    return outputs.takeError();
  for (auto [got, original] : zip_equal(*outputs, test.outputs))
    if (Error error = compareOutput(got, original, test.scatter))
      return error;
  return request.isTimed ? time(executables, test.problem, request, answer)
                         : Error::success();
}

static std::string describe(const LaunchShape &shape) {
  auto list = [](ArrayRef<unsigned> sizes) {
    while (sizes.size() > 1 && sizes.back() == 1)
      sizes = sizes.drop_back();
    return formatv("{0:$[x]}", iterator_range(sizes)).str();
  };
  return list(shape.grid) + " blocks of " + list(shape.block) + " threads" +
         (shape.sharedBytes
              ? formatv(" and {0} shared bytes", shape.sharedBytes).str()
              : "");
}

Expected<Answer> Server::answer(const Request &request) {
  Answer answer;
  if (request.task == Task::Analyze) {
    if (Error error =
            analyze(request.source, request.lifts).moveInto(answer.analysis))
      return error;
    return answer;
  }
  if (Error error = openDevice(request.device))
    return error;
  std::map<Sizes, Case> once;
  std::map<Sizes, Case> &known = request.task == Task::Try ? cases : once;
  if (!known.contains(request.sizes)) {
    Expected<Case> test = createCase(request);
    if (!test)
      return test.takeError();
    if (request.task == Task::Try && device->getFacts().computeCapability > 0)
      if (Error error = measureScatter(request, *test))
        return error;
    known.emplace(request.sizes, std::move(*test));
  }
  const Case &test = known.at(request.sizes);
  if (Error error = request.task == Task::Try
                        ? compareWithOriginal(request, test, answer)
                        : compareWithDefinition(request, test, answer))
    return error;

  answer.device = device->getFacts().name;
  answer.target = mlir::kgen::getDefaultOptions(*device).target.name;
  answer.isGpu = device->getFacts().computeCapability > 0;
  answer.sizes = test.problem.describeSizes();
  for (const auto &[name, size] : test.problem.sizes.axes)
    answer.axes[name] = size;
  const Kernel &last =
      request.rivals.empty() ? request.original : request.rivals.back();
  answer.launch = describe(cantFail(test.problem.evaluate(last.geometry)));
  return answer;
}

} // namespace kgen::lift
