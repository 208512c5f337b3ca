#include "KGen/Measure/Job.h"

#include "Cublas.h"
#include "KGen/Measure/Inputs.h"
#include "KGen/Runtime/CpuDevice.h"
#include "KGen/Runtime/Error.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using mlir::ModuleOp;
using mlir::kgen::Program;

namespace kgen {

/// A naive baseline that would take longer is not run.
constexpr Device::Seconds longestNaiveRun{10};

namespace {
class Job {
public:
  Job(ModuleOp definition, mlir::kgen::ResolvedSizes sizes, Device &device,
      const JobOptions &options)
      : definition(definition), fixed(fixSizes(definition)), device(device),
        plainDevice(options.compile.forEmulator ? host : device),
        options(options),
        plainTime(estimatePlainTime(*isolateReductions(*fixed), plainDevice)),
        result{.sizes = std::move(sizes),
               .device = device.getFacts(),
               .cost = getCost(*fixed)} {}

  Expected<JobResult> run();

private:
  Error prepareInputs();
  Expected<Executable> compileAndLoad();
  Error check(const Executable &executable, Reference reference);
  Error time(const Executable &executable);
  Expected<Contender> createNaive() const;
  void addBaseline(StringRef name, StringRef note,
                   Expected<Contender> contender);

  ModuleOp definition;
  mlir::OwningOpRef<ModuleOp> fixed;
  CpuDevice host;
  Device &device;
  /// Where the reference runs.
  Device &plainDevice;
  const JobOptions &options;
  Device::Seconds plainTime;

  JobResult result;
  std::vector<HostTensor> generated;
  std::vector<TensorView> inputs;
  std::vector<Contender> contenders;
};
} // namespace

Expected<double> getSpareBytes(const Signature &signature,
                               const Device &device) {
  double bytes = 0;
  for (const TensorSpec &spec :
       concat<const TensorSpec>(signature.inputs, signature.outputs))
    bytes += static_cast<double>(cantFail(spec.getByteSize({})));
  if (!dynamic_cast<const GpuDevice *>(&device))
    bytes *= 2;

  double spare = INFINITY;
  for (const DeviceFacts &facts : {device.getFacts(), CpuDevice().getFacts()}) {
    auto available = static_cast<double>(facts.memoryBytes);
    if (bytes > available)
      return badInput(formatv("the inputs and outputs need {0:F1} GB of "
                              "memory, but {1} has {2:F1} GB",
                              bytes / 1e9, facts.name, available / 1e9));
    spare = std::min(spare, available - bytes);
  }
  return spare;
}

static Expected<TensorView> findInput(ArrayRef<TensorView> given,
                                      const TensorSpec &spec) {
  const auto *found = find_if(
      given, [&](const TensorView &view) { return view.name == spec.name; });
  if (found == given.end())
    return badInput("the data lack the input '" + spec.name + "'");
  if (found->type != spec.type)
    return badInput(formatv("'{0}' is {1} in the data, but {2} in the "
                            "definition",
                            spec.name, getName(found->type),
                            getName(spec.type)));
  if (found->shape != cantFail(spec.getShape({})))
    return badInput(
        "'" + spec.name +
        "' has one shape in the data and another in the definition");
  return *found;
}

Expected<std::vector<TensorView>> findInputs(ArrayRef<TensorView> given,
                                             const Signature &signature) {
  std::vector<TensorView> inputs;
  for (const TensorSpec &spec : signature.inputs)
    if (Error error = findInput(given, spec).moveInto(inputs.emplace_back()))
      return error;
  return inputs;
}

Error Job::prepareInputs() {
  const Signature &signature = result.sizes.signature;
  if (!options.inputs) {
    if (Error error =
            generateInputs(*fixed, signature, options.seed).moveInto(generated))
      return error;
    inputs = getViews(generated);
    return Error::success();
  }
  return findInputs(*options.inputs, signature).moveInto(inputs);
}

Expected<Executable> Job::compileAndLoad() {
  auto start = std::chrono::steady_clock::now();
  Expected<Program> program =
      options.naive ? compileNaive(*fixed, options.compile)
                    : mlir::kgen::compile(definition, options.compile);
  if (!program)
    return program.takeError();
  result.compileTime = std::chrono::steady_clock::now() - start;
  result.program = std::move(*program);
  // Plain loops and accelerators have their sizes built in.
  return Executable::load(result.program, device,
                          result.program.plan.signature.dynamicAxes.empty()
                              ? ArrayRef<int64_t>()
                              : ArrayRef(result.sizes.dynamicAxes));
}

Error Job::check(const Executable &executable, Reference reference) {
  // A second run would double a simulator's counts. Unless the check takes a
  // sample, it finds any poison that is not the right value.
  bool mayRepeat =
      options.compile.target.file.empty() || plainTime > options.checkTime;
  if (Error error =
          executable.runWatched(inputs, getTimeout(plainTime), mayRepeat)
              .moveInto(result.outputs)) {
    Failure failure = takeFailure(std::move(error));
    if (failure.kind != ErrorKind::Wrong)
      return make_error<Failure>(failure);
    result.verdict = Verdict::Wrong;
    result.fault = failure.text;
    return Error::success();
  }

  auto checker = Checker::create(*fixed, std::move(reference), inputs);
  if (!checker)
    return checker.takeError();
  if (Error error =
          checker->check(getViews(result.outputs)).moveInto(result.checks))
    return error;
  result.verdict = Verdict::Right;
  for (const OutputCheck &check : result.checks) {
    result.verdict = std::max(*result.verdict, check.getVerdict());
    if (result.fault.empty())
      result.fault = check.fault;
  }
  return Error::success();
}

Expected<Contender> Job::createNaive() const {
  if (plainTime > longestNaiveRun)
    return missing(formatv("it would take about {0:F0} s", plainTime.count()));
  if (getPlainCost(*isolateReductions(*fixed)).bytes >
      cantFail(getSpareBytes(result.sizes.signature, device)))
    return missing("its intermediates would not fit in memory");
  Expected<Program> program =
      compileNaive(*fixed, mlir::kgen::getDefaultOptions(device));
  if (!program)
    return program.takeError();
  Expected<Executable> loaded = Executable::load(*program, device);
  if (!loaded)
    return loaded.takeError();
  return [executable = std::make_shared<Executable>(std::move(*loaded))](
             const Operands &operands) { return executable->launch(operands); };
}

/// A baseline that cannot run is reported, and is no failure of the job.
void Job::addBaseline(StringRef name, StringRef note,
                      Expected<Contender> contender) {
  if (!contender) {
    result.baselines.push_back(
        {name.str(), std::nullopt, toString(contender.takeError())});
    return;
  }
  result.baselines.push_back({name.str(), Timing(), note.str()});
  contenders.push_back(std::move(*contender));
}

static std::string describe(const MatrixProducts &products) {
  int64_t count = std::ssize(products.plain);
  if (products.others > 0)
    return formatv("only {0} of {1} products", count, count + products.others);
  return count == 1 ? "the product alone" : "the products alone";
}

Error Job::time(const Executable &executable) {
  auto rotation = createRotation(device, executable, inputs);
  if (!rotation)
    return rotation.takeError();
  contenders.emplace_back(
      [&](const Operands &operands) { return executable.launch(operands); });
  if (!options.naive)
    addBaseline("naive", "plain loops", createNaive());
  MatrixProducts products = findMatrixProducts(*fixed, result.sizes.signature);
  auto *gpu = dynamic_cast<GpuDevice *>(&device);
  if (gpu && !products.plain.empty())
    addBaseline("cuBLAS", describe(products),
                createCublasContender(*gpu, products.plain, rotation->front()));

  auto timings =
      timeInTurns(device, contenders, *rotation, getTimeout(plainTime));
  if (!timings)
    return timings.takeError();
  auto next = timings->begin();
  result.timing = *next++;
  for (Baseline &baseline : result.baselines)
    if (baseline.timing)
      baseline.timing = *next++;
  return Error::success();
}

Expected<JobResult> Job::run() {
  // Whatever can refuse the job comes before whatever takes long.
  Expected<double> spareBytes = getSpareBytes(result.sizes.signature, device);
  if (!spareBytes)
    return spareBytes.takeError();
  std::optional<Reference> reference;
  // The reference's results are held on both sides, in two precisions.
  ReferenceLimits limits{options.checkTime, *spareBytes / 4};
  if (options.check)
    if (Error error =
            Reference::create(*fixed, plainDevice, limits, options.seed)
                .moveInto(reference))
      return error;
  if (Error error = prepareInputs())
    return error;
  Expected<Executable> executable = compileAndLoad();
  if (!executable)
    return executable.takeError();

  if (Error error = reference ? check(*executable, std::move(*reference))
                              : executable->run(inputs, getTimeout(plainTime))
                                    .moveInto(result.outputs))
    return error;
  if (options.time && !options.compile.forEmulator &&
      result.verdict != Verdict::Wrong)
    if (Error error = time(*executable))
      return error;
  return std::move(result);
}

Expected<JobResult> runJob(ModuleOp definition, Device &device,
                           const JobOptions &options) {
  Expected<mlir::kgen::ResolvedSizes> sizes =
      mlir::kgen::resolveSizes(definition);
  if (!sizes)
    return sizes.takeError();
  return Job(definition, std::move(*sizes), device, options).run();
}

} // namespace kgen
