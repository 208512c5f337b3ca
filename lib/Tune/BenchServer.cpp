// A tuner's child process, which answers the requests of Bench.cpp. Only here
// does a candidate's code run.

#include "Bench.h"
#include "KGen/Runtime/CpuDevice.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/GpuDevice.h"
#include "KGen/Support/ForeignText.h"
#include "KGen/Tune/Records.h"
#include "KGen/Tune/Tuner.h"
#include "Rig.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ThreadPool.h"

using namespace llvm;
using mlir::kgen::Program;

namespace kgen {

/// A trial need only rank its schedule; a comparison decides.
constexpr int64_t trialSamples = 5, comparisonSamples = 15;
constexpr StringLiteral definitionName = "definition.mlir";

namespace {
/// The members of any request.
struct Request {
  std::string verb;
  std::string definition, device, target, inputsPath;
  std::string schedule;
  std::vector<std::string> upcoming, schedules, inputs;
  int64_t seed = 0, values = 0;
};

bool fromJSON(const json::Value &value, Request &request, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("do", request.verb) &&
         object.mapOptional("definition", request.definition) &&
         object.mapOptional("device", request.device) &&
         object.mapOptional("target", request.target) &&
         object.mapOptional("inputs_path", request.inputsPath) &&
         object.mapOptional("schedule", request.schedule) &&
         object.mapOptional("upcoming", request.upcoming) &&
         object.mapOptional("schedules", request.schedules) &&
         object.mapOptional("inputs", request.inputs) &&
         object.mapOptional("seed", request.seed) &&
         object.mapOptional("values", request.values);
}

class BenchServer {
public:
  Expected<json::Value> answer(StringRef line);

private:
  using Compiled = std::variant<Program, Failure>;

  Error openDevice(const Request &request);
  Expected<json::Value> open(const Request &request);
  Expected<Program> compileAlone(const std::string &schedule) const;
  void startCompiling(const std::string &schedule);
  Expected<const Program *> getProgram(const std::string &schedule);
  Expected<json::Value> runTrial(const Request &request);
  Expected<json::Value> compare(const Request &request);
  Expected<json::Value> serveTester(const Request &request);

  std::string definition;
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::kgen::CompileOptions options;
  std::optional<SafetensorsFile> data;
  /// Both are null where schedules are only proposed.
  std::unique_ptr<Device> device;
  std::unique_ptr<Rig> rig;

  DefaultThreadPool compilers;
  std::map<std::string, std::shared_future<Compiled>> programs;
  /// The schedule that first gave each code and launches.
  std::map<std::string, std::string> origins;
};
} // namespace

Error BenchServer::openDevice(const Request &request) {
  std::optional<mlir::kgen::Target> target =
      mlir::kgen::findTarget(request.target);
  if (request.device == "none") {
    options.target = *target;
    if (!target->isGpu)
      options = mlir::kgen::getDefaultOptions(CpuDevice());
    return Error::success();
  }
  if (request.device != "cpu" && (!target || target->isGpu)) {
    Error error = GpuDevice::open().moveInto(device);
    if (error && (request.device == "gpu" || target))
      return error;
    consumeError(std::move(error));
  }
  if (!device)
    device = std::make_unique<CpuDevice>();
  options = mlir::kgen::getDefaultOptions(*device);
  if (target) {
    target->multiprocessors = options.target.multiprocessors;
    options.target = *target;
  }
  return Error::success();
}

Expected<json::Value> BenchServer::open(const Request &request) {
  definition = request.definition;
  if (Error error = openDevice(request))
    return error;
  json::Object setup{{"device", ""},
                     {"target", options.target.name},
                     {"multiprocessors", options.target.multiprocessors},
                     {"cores", compilers.getMaxConcurrency()},
                     {"limit", 0},
                     {"impossible", 0}};
  if (!device)
    return setup;

  auto module =
      mlir::kgen::parseDefinition(definition, definitionName, context);
  if (!module)
    return module.takeError();
  if (!request.inputsPath.empty())
    if (Error error = SafetensorsFile::open(request.inputsPath).moveInto(data))
      return error;
  if (Error error =
          Rig::create(**module, *device, data, request.seed).moveInto(rig))
    return error;
  setup["device"] = device->getFacts().name;
  setup["limit"] = rig->getLimitSeconds();
  setup["impossible"] = rig->getImpossibleSeconds();
  return setup;
}

Expected<Program> BenchServer::compileAlone(const std::string &schedule) const {
  mlir::MLIRContext own(mlir::MLIRContext::Threading::DISABLED);
  auto module = mlir::kgen::parseDefinition(definition, definitionName, own);
  if (!module)
    return module.takeError();
  mlir::kgen::CompileOptions chosen = options;
  chosen.schedule = schedule;
  if (device)
    return compile(**module, chosen);
  // Lowering checks a schedule, and needs no CUDA toolkit.
  if (Error error =
          emit(**module, mlir::kgen::Artifact::NVVM, chosen).takeError())
    return error;
  return Program();
}

void BenchServer::startCompiling(const std::string &schedule) {
  if (programs.contains(schedule))
    return;
  programs[schedule] = compilers.async([this, schedule]() -> Compiled {
    Expected<Program> program = compileAlone(schedule);
    if (!program)
      return takeFailure(program.takeError());
    return std::move(*program);
  });
}

Expected<const Program *> BenchServer::getProgram(const std::string &schedule) {
  startCompiling(schedule);
  const Compiled &compiled = programs[schedule].get();
  if (const auto *failure = std::get_if<Failure>(&compiled))
    return make_error<Failure>(*failure);
  return &std::get<Program>(compiled);
}

static std::vector<KernelUse> getUses(const Program &program) {
  std::vector<KernelUse> uses;
  for (const Launch &launch : program.plan.launches) {
    KernelUse use{launch.kernel, launch.grid.blocks, launch.grid.threads,
                  launch.grid.sharedBytes};
    for (const mlir::kgen::KernelResources &kernel : program.kernels)
      if (kernel.name == launch.kernel) {
        use.registers = kernel.registers;
        use.spillBytes = kernel.spillBytes;
      }
    uses.push_back(use);
  }
  return uses;
}

Expected<json::Value> BenchServer::runTrial(const Request &request) {
  // The CPU cannot compile while it is timed, so there it compiles in batches.
  bool isBatched = device && !options.target.isGpu;
  if (!isBatched || !programs.contains(request.schedule)) {
    startCompiling(request.schedule);
    for (const std::string &schedule : request.upcoming)
      startCompiling(schedule);
  }
  if (isBatched)
    compilers.wait();
  Expected<const Program *> program = getProgram(request.schedule);
  if (!program)
    return program.takeError();
  Trial trial;
  if (!rig)
    return toJSON(trial);

  trial.kernels = getUses(**program);
  std::string code = getDigest((*program)->code + printJson(trial.kernels));
  trial.outcome = Trial::Outcome::Duplicate;
  if (origins.try_emplace(code, request.schedule).first->second !=
      request.schedule)
    return toJSON(trial);

  if (Error error = rig->check(**program))
    return error;
  Expected<std::vector<Timing>> timings = rig->time(*program, trialSamples);
  if (!timings)
    return timings.takeError();
  trial.outcome = Trial::Outcome::Measured;
  trial.seconds = timings->front().median;
  return toJSON(trial);
}

Expected<json::Value> BenchServer::compare(const Request &request) {
  for (const std::string &schedule : request.schedules)
    startCompiling(schedule);
  compilers.wait();
  std::vector<const Program *> rivals;
  for (const std::string &schedule : request.schedules)
    if (Error error = getProgram(schedule).moveInto(rivals.emplace_back()))
      return error;
  Expected<std::vector<Timing>> timings = rig->time(rivals, comparisonSamples);
  if (!timings)
    return timings.takeError();
  json::Array answer;
  for (const Timing &timing : *timings)
    answer.push_back(json::Object{{"median", timing.median},
                                  {"spread", timing.spread},
                                  {"samples", timing.samples}});
  return answer;
}

Expected<json::Value> BenchServer::serveTester(const Request &request) {
  Expected<const Program *> program = getProgram(request.schedule);
  if (!program)
    return program.takeError();
  if (request.verb == "screen")
    return nullptr;
  if (request.verb == "check") {
    if (Error error =
            rig->check(**program, request.seed, Values(request.values)))
      return error;
    return nullptr;
  }
  auto inputs = decodeTensors(rig->getSignature().inputs, request.inputs);
  if (!inputs)
    return inputs.takeError();
  auto outputs = rig->run(**program, getViews(*inputs));
  if (!outputs)
    return outputs.takeError();
  json::Array answer;
  for (const HostTensor &output : *outputs)
    answer.push_back(encodeBase64(output.bytes));
  return answer;
}

Expected<json::Value> BenchServer::answer(StringRef line) {
  Expected<Request> request = parseJson<Request>(line, "request");
  if (!request)
    return request.takeError();
  if (request->verb == "open")
    return open(*request);
  // A cluster may have put a new worker in the place of one that was lost.
  if (definition.empty())
    return wrong("its worker was lost");
  if (request->verb == "try")
    return runTrial(*request);
  return request->verb == "compare" ? compare(*request) : serveTester(*request);
}

void serveTuner() {
  BenchServer server;
  serveParent([&](StringRef line) {
    Expected<json::Value> answer = server.answer(line);
    if (answer)
      return printJson(*answer);
    Failure failure = takeFailure(answer.takeError());
    return printJson(json::Object{{"error", makePrintable(failure.text)},
                                  {"kind", static_cast<int>(failure.kind)}});
  });
}

std::unique_ptr<Worker> createTuningWorker(StopRequest shouldStop) {
  return createChildProcess("kgen-tune", workerFlag, std::move(shouldStop));
}

} // namespace kgen
