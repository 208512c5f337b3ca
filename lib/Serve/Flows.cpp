#include "Flows.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"

using namespace llvm;

namespace kgen::serve {

/// As many as a round of the search tries.
constexpr int64_t trialsPerRound = 6;
constexpr double leastCopyBytes = 64 << 10, mostCopyBytes = 256 << 20;

/// Where a device's limits are unknown, the rates of these stand in for them.
constexpr StringLiteral copyDefinition = R"json({
  "name": "copy", "axes": {"N": 32},
  "inputs": {"x": {"shape": ["N"], "dtype": "float32"}},
  "outputs": {"y": {"shape": ["N"], "dtype": "float32"}},
  "compute": ["y[n] = x[n]"]})json";
constexpr StringLiteral productDefinition = R"json({
  "name": "product", "axes": {"N": 384},
  "inputs": {"a": {"shape": ["N", "N"], "dtype": "float32"},
             "b": {"shape": ["N", "N"], "dtype": "float32"}},
  "outputs": {"c": {"shape": ["N", "N"], "dtype": "float32"}},
  "compute": ["c[m,n] = sum(a[m,k] * b[k,n] for k in N)"]})json";

/// Runs a tool as a step of a job, and keeps its report, even that of a
/// failure, under the step's name.
static Error runStep(StringRef step, Command command, Job &job,
                     const Watch &watch) {
  job.set("step", step.str());
  Expected<Output> output = command.add("--json").run(watch);
  if (!output)
    return output.takeError();
  Expected<json::Value> report = parseJson(output->out);
  if (report)
    job.set(step, std::move(*report));
  if (output->status == 0)
    return report.takeError();
  consumeError(report.takeError());
  return output->getError();
}

/// Runs one of our own definitions.
static Command makeProbe(StringRef definition) {
  return Command("kgen-run")
      .addFile("", "probe.json", definition)
      .addAll({"--records=none", "--no-check"});
}

json::Object Flows::describeMachine() {
  // A child asks, since this process would hold on to the GPU's memory.
  std::call_once(machineFlag, [&] {
    Job probe{json::Object()};
    Command command = makeProbe(copyDefinition);
    command.addAll({"--device=gpu", "--no-time"});
    if (Error error = runStep("probe", command, probe, {options.isEnding}))
      machine["no_gpu"] = makePrintable(toString(std::move(error)));
    else
      machine["gpu"] = probe.get("probe.device");
    if (!options.modelName.empty())
      machine["model"] = makePrintable(options.modelName);
  });
  return machine;
}

Expected<Jobs::Work> Flows::prepare(StringRef kind, const json::Value &value) {
  auto make = [&](auto flow, Request::Names required,
                  Request::Names optional) -> Expected<Jobs::Work> {
    Expected<Request> request = Request::read(value, required, optional);
    if (!request)
      return request.takeError();
    if (request->isOn("ask_model") && options.modelName.empty())
      return badInput("there is no model; kgen-serve --model names one");
    if (kind == "run" && !request->has("definition") && !request->has("cuda"))
      return badInput("a run needs a definition, or CUDA source");
    return [this, flow, request = *request](Job &job, const Watch &watch) {
      return (this->*flow)(request, job, watch);
    };
  };
  if (kind == "search")
    return make(&Flows::search, {"prompt"}, {});
  if (kind == "write")
    return make(&Flows::write, {"prompt"}, {"references"});
  if (kind == "lift")
    return make(&Flows::lift, {"cuda"}, withLaunch({"axes"}));
  if (kind == "check")
    return make(&Flows::check, {"definition"}, {});
  if (kind == "run")
    return make(&Flows::run, {"device"},
                withLaunch({"definition", "prompt", "cuda", "axes", "macros",
                            "rounds", "ask_model"}));
  return badInput("there is no such kind of job");
}

Error Flows::search(const Request &request, Job &job, const Watch &watch) {
  return runStep("define",
                 request.makeCommand("kgen-define", {"prompt"})
                     .add("--search")
                     .addAll(options.defineFlags),
                 job, watch);
}

Error Flows::write(const Request &request, Job &job, const Watch &watch) {
  return runStep("define",
                 request.makeCommand("kgen-define", {"prompt", "references"})
                     .addAll(options.defineFlags)
                     .addAll(options.modelFlags),
                 job, watch);
}

Error Flows::lift(const Request &request, Job &job, const Watch &watch) {
  return runStep("define",
                 request.makeCudaCommand("kgen-define", {"axes"}, options)
                     .addAll(options.defineFlags)
                     .addAll(options.modelFlags),
                 job, watch);
}

Error Flows::check(const Request &request, Job &job, const Watch &watch) {
  return runStep("define", request.makeCommand("kgen-define", {"definition"}),
                 job, watch);
}

Error Flows::tune(const Request &request, Job &job, const Watch &watch) {
  Command command = request.makeCommand("kgen-tune", {"definition", "device"});
  if (request.has("cuda") && request.has("definition"))
    command = request.makeCudaCommand("kgen-tune", {"device"}, options)
                  .addFile("--definition=", "definition.json",
                           request.getText("definition"));
  else if (request.has("cuda"))
    command =
        request
            .makeCudaCommand("kgen-tune", {"device", "axes", "macros"}, options)
            .add("--as-source");
  int64_t rounds = request.getCount("rounds");
  command.add("--trials=" + Twine(rounds * trialsPerRound))
      .add("--max-rounds=" + Twine(rounds))
      .addAll(options.recordFlags);
  if (request.isOn("ask_model"))
    command.addAll(options.modelFlags);
  return runStep("tuning", command, job, watch);
}

/// The copy moves as many bytes as the kernel, and so fits the same caches.
static Error addRoofs(const Request &request, Job &job, const Watch &watch) {
  if (job.get("heuristic.time.peak_flops_per_second") != nullptr)
    return Error::success();
  job.set("step", "roofs");
  double bytes = job.get("heuristic.bytes").getAsNumber().value_or(0);
  auto elements = static_cast<int64_t>(
      std::clamp(bytes, leastCopyBytes, mostCopyBytes) / (2 * sizeof(float)));
  std::string device = ("--device=" + request.getText("device")).str();
  Command copy =
      makeProbe(copyDefinition).add(device).add("--axis=N=" + Twine(elements));

  Job probe{json::Object()};
  if (Error error = runStep("copy", copy, probe, watch))
    return error;
  if (Error error = runStep("product", makeProbe(productDefinition).add(device),
                            probe, watch))
    return error;
  job.set("roofs", json::Object{{"bytes_per_second",
                                 probe.get("copy.time.bytes_per_second")},
                                {"flops_per_second",
                                 probe.get("product.time.flops_per_second")}});
  return Error::success();
}

Error Flows::run(const Request &request, Job &job, const Watch &watch) {
  if (!request.has("definition"))
    return tune(request, job, watch);
  auto start = [&] {
    return request.makeCommand("kgen-run", {"definition", "device"})
        .add("--records=none");
  };
  job.set("step", "explanation");
  Expected<std::string> explanation = start().add("--explain").read(watch);
  if (!explanation)
    return explanation.takeError();
  job.set("explanation", makePrintable(*explanation, std::string::npos));

  if (Error error = runStep("check", start().add("--no-time"), job, watch))
    return error;
  if (request.getText("device") == "emulator")
    return Error::success();
  if (Error error = runStep("heuristic", start().add("--no-check"), job, watch))
    return error;

  // Only the tuner runs the user's own kernel.
  if (request.getCount("rounds") > 0 || request.has("cuda"))
    if (Error error = tune(request, job, watch))
      return error;
  if (job.get("tuning.seconds") != job.get("tuning.heuristic_seconds"))
    if (Error error = runStep("tuned",
                              start().addFile("--schedule=", "schedule.mlir",
                                              job.getText("tuning.schedule")),
                              job, watch))
      return error;
  return addRoofs(request, job, watch);
}

Expected<std::string> Flows::emit(const Job &job, StringRef stage,
                                  const Watch &watch) const {
  // A record may have come from a file, so it is checked as a request is.
  json::Object members{{"definition", job.get("request.definition")},
                       {"device", job.get("request.device")},
                       {"schedule", job.get("tuned.schedule")}};
  if (members["schedule"] == nullptr)
    members["schedule"] = job.get("check.schedule");
  bool needsGpu = members["device"] == "cpu" &&
                  is_contained({"ptx", "cubin", "cuda"}, stage);
  if (needsGpu)
    members["device"] = "gpu";
  if (needsGpu || stage == "cuda")
    members["schedule"] = nullptr;
  // A cubin is no text, and so no stage for an assistant.
  if (stage != "cubin")
    members["stage"] = stage;
  Expected<Request> request = Request::read(
      std::move(members), {"definition", "device"}, {"schedule", "stage"});
  if (!request)
    return request.takeError();
  return request->makeCommand("kgen-run", {"definition", "device", "schedule"})
      .add("--emit=" + stage)
      .add("--records=none")
      .read(watch);
}

} // namespace kgen::serve
