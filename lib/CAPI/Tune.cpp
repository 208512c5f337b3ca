#include "KGen/CAPI/Tune.h"

#include "KGen/Lift/Lift.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "KGen/Tune/Tuner.h"

#include <deque>

using namespace kgen;
using namespace llvm;

struct kgen_reply {
  std::string text;
};

struct kgen_candidate {
  Candidate &candidate;
};

struct kgen_worker {
  std::unique_ptr<Worker> worker = createTuningWorker();
};

static kgen_status give(Expected<std::string> result, const char **text) {
  static thread_local std::string kept;
  kgen_status status = KGEN_OK;
  if (Error error = std::move(result).moveInto(kept)) {
    Failure failure = takeFailure(std::move(error));
    kept = failure.text;
    status = kgen_status(failure.kind);
  }
  *text = kept.c_str();
  return status;
}

template <typename Hook, typename... Arguments>
static Expected<std::string> callHook(Hook hook, Arguments... arguments) {
  kgen_reply reply;
  if (kgen_status status = hook(arguments..., &reply))
    return make_error<Failure>(ErrorKind(status), reply.text);
  return reply.text;
}

void kgen_reply_set(kgen_reply *reply, const char *text) { reply->text = text; }

static json::Array describe(ArrayRef<TensorSpec> specs) {
  json::Array tensors;
  for (const TensorSpec &spec : specs)
    tensors.push_back(
        json::Object{{"name", spec.name},
                     {"dtype", getName(spec.type)},
                     {"shape", json::Array(cantFail(spec.getShape({})))}});
  return tensors;
}

kgen_status kgen_candidate_describe(kgen_candidate *handle, const char **text) {
  const Signature &signature = handle->candidate.getSignature();
  return give(
      printJson(json::Object{{"schedule", handle->candidate.getSchedule()},
                             {"inputs", describe(signature.inputs)},
                             {"outputs", describe(signature.outputs)}}),
      text);
}

kgen_status kgen_candidate_check(kgen_candidate *handle, uint64_t seed,
                                 int32_t values, const char **text) {
  if (Error error = handle->candidate.check(seed, Values(values)))
    return give(std::move(error), text);
  return give("", text);
}

kgen_status kgen_candidate_run(kgen_candidate *handle, void *const *tensors,
                               const char **text) {
  std::vector<StringRef> inputs;
  for (const TensorSpec &spec : handle->candidate.getSignature().inputs)
    inputs.emplace_back(static_cast<const char *>(*tensors++),
                        cantFail(spec.getByteSize({})));
  Expected<std::vector<HostTensor>> outputs = handle->candidate.run(inputs);
  if (!outputs)
    return give(outputs.takeError(), text);
  for (const HostTensor &output : *outputs)
    copy(output.bytes, static_cast<char *>(*tensors++));
  return give("", text);
}

kgen_worker *kgen_worker_create() { return new kgen_worker; }

void kgen_worker_destroy(kgen_worker *worker) { delete worker; }

kgen_status kgen_worker_call(kgen_worker *handle, const char *request,
                             double seconds, const char **text) {
  if (request)
    return give(handle->worker->call(request, Worker::Seconds(seconds)), text);
  handle->worker->stop();
  return give("", text);
}

namespace {

/// A schedule, or changes to the choices of the best one.
struct Suggestion : Proposal {
  mlir::kgen::Changes changes;
};

bool fromJSON(const json::Value &value, Suggestion &suggestion,
              json::Path path) {
  json::ObjectMapper object(value, path);
  return fromJSON(value, static_cast<Proposal &>(suggestion), path) &&
         object.mapOptional("changes", suggestion.changes);
}

struct Hooks : Strategy, Tester {
  explicit Hooks(const kgen_tune_hooks &hooks) : hooks(hooks) {}

  Expected<std::optional<Round>> propose(const TuneProgress &progress) override;

  Error test(Candidate &candidate, Candidate &heuristic) override {
    kgen_candidate first{candidate}, second{heuristic};
    return callHook(hooks.test, hooks.context, &first, &second).takeError();
  }

  const kgen_tune_hooks &hooks;
};

struct RemoteWorker : Worker {
  RemoteWorker(const kgen_tune_hooks &hooks, int32_t number)
      : hooks(hooks), number(number) {}

  Expected<std::string> call(StringRef request, Seconds timeout) override {
    return callHook(hooks.call_worker, hooks.context, number,
                    request.str().c_str(), timeout.count());
  }
  void stop() override {
    consumeError(
        callHook(hooks.call_worker, hooks.context, number, nullptr, 0.0)
            .takeError());
  }

  const kgen_tune_hooks &hooks;
  int32_t number;
};

struct Settings {
  std::map<std::string, int64_t> axes;
  TuneOptions tune;
  StrategyOptions strategy;
  ModelOptions model;
  std::string answer = "json";
  LiftOptions lift;
};

bool fromJSON(const json::Value &value, Settings &settings, json::Path path) {
  json::ObjectMapper object(value, path);
  auto &[axes, tune, strategy, model, answer, lift] = settings;
  return object && object.mapOptional("axes", axes) &&
         object.mapOptional("device", tune.device) &&
         object.mapOptional("seed", tune.seed) &&
         object.mapOptional("trials", tune.trials) &&
         object.map("max_rounds", tune.rounds) &&
         object.map("seconds", tune.seconds) &&
         object.mapOptional("trial_seconds", tune.trialSeconds) &&
         object.mapOptional("records", tune.records) &&
         object.mapOptional("resume", tune.resumes) &&
         object.mapOptional("strategy", strategy.name) &&
         object.mapOptional("steps", strategy.steps) &&
         object.mapOptional("answer", answer) &&
         object.mapOptional("repairs", strategy.advice.repairs) &&
         object.mapOptional("model", model.name) &&
         object.mapOptional("model_url", model.url) &&
         object.mapOptional("transcript", model.transcript) &&
         object.mapOptional("replay", model.replay) &&
         object.mapOptional("kernel", lift.source.kernel) &&
         object.mapOptional("clang_args", lift.source.clangArguments) &&
         object.mapOptional("block", lift.source.block) &&
         object.mapOptional("grid", lift.source.grid) &&
         object.mapOptional("shared_bytes", lift.source.sharedBytes) &&
         object.mapOptional("shapes", lift.source.shapes) &&
         object.mapOptional("macros", lift.macros) &&
         object.mapOptional("as_source", lift.asSource);
}

} // namespace

static std::string describe(const TuneProgress &progress,
                            const mlir::kgen::Choices &choices) {
  json::Object values;
  for (const mlir::kgen::Choice &choice : choices.list())
    values[choice.name] = json::Object{{"value", choice.value},
                                       {"alternatives", choice.alternatives}};
  return printJson(json::Object{{"kernels", progress.space.abridgeKernels()},
                                {"target", progress.space.getTarget().name},
                                {"trials", json::Array(progress.trials)},
                                {"best", progress.best},
                                {"choices", std::move(values)},
                                {"trials_left", progress.trialsLeft}});
}

Expected<std::optional<Round>> Hooks::propose(const TuneProgress &progress) {
  auto choices = progress.space.getChoices(progress.best.schedule);
  if (!choices)
    return choices.takeError();
  Expected<std::string> reply = callHook(hooks.propose, hooks.context,
                                         describe(progress, *choices).c_str());
  if (!reply)
    return reply.takeError();
  auto suggestions = parseJson<std::vector<Suggestion>>(*reply, "proposals");
  if (!suggestions)
    return suggestions.takeError();
  if (suggestions->empty())
    return std::nullopt;
  Round round;
  for (Suggestion &each : *suggestions) {
    if (each.schedule.empty())
      if (Error error = choices->apply(each.changes).moveInto(each.schedule))
        return error;
    if (each.description.empty())
      each.description = mlir::kgen::describe(each.changes);
    round.proposals.push_back(each);
  }
  return round;
}

/// Passes progress and interrupts on.
static void listen(TuneOptions &options, const kgen_tune_hooks &hooks) {
  if (hooks.is_interrupted)
    options.isInterrupted = [&] { return hooks.is_interrupted(hooks.context); };
  if (hooks.on_progress)
    options.onProgress = [&](StringRef line) {
      hooks.on_progress(hooks.context, line.str().c_str());
    };
}

static Expected<TuneResult> tuneWith(mlir::ModuleOp definition,
                                     Settings settings,
                                     const kgen_tune_hooks &hooks,
                                     ChatModel *model) {
  Hooks adapter(hooks);
  TuneOptions &options = settings.tune;
  if (hooks.test)
    options.tester = &adapter;
  std::deque<RemoteWorker> workers;
  for (int32_t number = 0; number < hooks.worker_count; ++number)
    options.workers.push_back(&workers.emplace_back(hooks, number));
  if (hooks.propose)
    return tune(definition, adapter, options);

  StrategyOptions &chosen = settings.strategy;
  chosen.seed = options.seed;
  if (Error error = getAdviceOptions(settings.answer, chosen.advice.repairs)
                        .moveInto(chosen.advice))
    return error;
  auto strategy = createStrategy(chosen, model);
  if (!strategy)
    return strategy.takeError();
  return tune(definition, **strategy, options);
}

static Expected<std::string> tuneCuda(const char *name, const char *text,
                                      const Settings &settings,
                                      const kgen_tune_hooks &hooks,
                                      ChatModel *model) {
  constexpr uint64_t mostFileBytes = 1 << 20;
  LiftOptions options = settings.lift;
  options.source.fileName = name;
  options.source.axes = settings.axes;
  options.model = model;
  options.repairs = settings.strategy.advice.repairs;
  if (text)
    options.source.text = text;
  else if (Error error =
               readFile(name, mostFileBytes).moveInto(options.source.text))
    return error;
  Expected<TunedKernel> result =
      tuneKernel(options, settings.tune, [&](mlir::ModuleOp definition) {
        return tuneWith(definition, settings, hooks, model);
      });
  if (!result)
    return result.takeError();
  return printJson(*result);
}

static Expected<std::string> tuneDefinition(const char *name, const char *text,
                                            const char *options,
                                            const kgen_tune_hooks &hooks) {
  Expected<Settings> settings = parseJson<Settings>(options, "options");
  if (!settings)
    return settings.takeError();
  listen(settings->tune, hooks);
  auto model = openModel(settings->model, getDeadline(settings->tune));
  if (!model)
    return model.takeError();
  if (isCudaFile(name))
    return tuneCuda(name, text, *settings, hooks, model->get());
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  auto definition = text ? mlir::kgen::parseDefinition(text, name, context)
                         : mlir::kgen::loadDefinition(name, context);
  if (!definition)
    return definition.takeError();
  mlir::kgen::GivenSizes given;
  for (const auto &[axis, size] : settings->axes)
    given.axes.push_back({axis, size});
  if (Error error = mlir::kgen::resolveSizes(**definition, given).takeError())
    return error;
  Expected<TuneResult> result =
      tuneWith(**definition, *settings, hooks, model->get());
  if (!result)
    return result.takeError();
  return printJson(*result);
}

kgen_status kgen_tune(const char *name, const char *definition,
                      const char *options, const kgen_tune_hooks *hooks,
                      const char **text) {
  return give(tuneDefinition(name, definition, options,
                             hooks ? *hooks : kgen_tune_hooks{}),
              text);
}
