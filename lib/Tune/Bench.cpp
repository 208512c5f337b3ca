#include "Bench.h"

#include "KGen/Measure/Report.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/FormatVariadic.h"

#include <future>

using namespace llvm;

namespace kgen {

/// Opening takes in the reference, which has its own limit of five minutes.
constexpr Worker::Seconds openingTime{900};

static bool fromJSON(const json::Value &value, Setup &setup, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("device", setup.device) &&
         object.map("target", setup.target) &&
         object.map("multiprocessors", setup.multiprocessors) &&
         object.map("cores", setup.cores) &&
         object.map("limit", setup.limitSeconds) &&
         object.map("impossible", setup.impossibleSeconds);
}

static bool fromJSON(const json::Value &value, Timing &timing,
                     json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("median", timing.median) &&
         object.map("spread", timing.spread) &&
         object.map("samples", timing.samples);
}

template <typename T>
static Expected<T> read(Expected<json::Value> answer) {
  if (!answer)
    return answer.takeError();
  json::Path::Root root("a worker's answer");
  T result;
  if (!fromJSON(*answer, result, root))
    return root.getError();
  return result;
}

static Expected<json::Value> ask(Worker &worker, StringRef request,
                                 Worker::Seconds timeout) {
  Expected<std::string> line = worker.call(request, timeout);
  if (!line)
    return line.takeError();
  Expected<json::Value> answer = parseJson(*line);
  const json::Object *object = answer ? answer->getAsObject() : nullptr;
  if (object && object->getString("error"))
    return make_error<Failure>(
        ErrorKind(object->getInteger("kind").value_or(1)),
        *object->getString("error"));
  return answer;
}

Bench::Bench(ArrayRef<Worker *> workers, json::Object problem,
             Worker::Seconds timeout)
    : problem(printJson(std::move(problem))), timeout(timeout) {
  for (Worker *worker : workers)
    slots.push_back({worker, std::nullopt});
}

Error Bench::open(Slot &slot) {
  return read<Setup>(ask(*slot.worker, problem, openingTime))
      .moveInto(slot.setup);
}

Error Bench::open() {
  std::vector<std::future<Error>> openings;
  for (Slot &slot : slots)
    openings.push_back(
        std::async(std::launch::async, [&] { return open(slot); }));
  Error first = Error::success();
  for (std::future<Error> &opening : openings)
    if (Error error = opening.get(); first)
      consumeError(std::move(error));
    else
      first = std::move(error);
  if (first)
    return first;
  setup = *slots.front().setup;
  for (const Slot &slot : slots)
    if (slot.setup->device != setup.device ||
        slot.setup->multiprocessors != setup.multiprocessors)
      return badInput(formatv("the workers' devices differ: {0} with {1} "
                              "processors, and {2} with {3}",
                              setup.device, setup.multiprocessors,
                              slot.setup->device, slot.setup->multiprocessors));
  return Error::success();
}

Expected<json::Value> Bench::call(json::Object request, size_t worker) {
  Slot &slot = slots[worker];
  if (!slot.setup)
    if (Error error = open(slot))
      return missing("a worker did not start again: " +
                     toString(std::move(error)));
  Expected<json::Value> answer =
      ask(*slot.worker, printJson(std::move(request)), timeout);
  if (answer)
    return answer;
  Failure failure = takeFailure(answer.takeError());
  if (failure.kind == ErrorKind::Wrong) {
    slot.worker->stop();
    slot.setup.reset();
  }
  return make_error<Failure>(failure);
}

Error Bench::checkPossible(double seconds) const {
  if (seconds > setup.impossibleSeconds)
    return Error::success();
  return wrong("its time of " + formatQuantity(seconds, "s") +
               " is beyond the hardware's peak");
}

Expected<Trial> Bench::tryOne(const Proposal &proposal,
                              std::vector<std::string> upcoming,
                              size_t worker) {
  Expected<Trial> answer =
      read<Trial>(call(json::Object{{"do", "try"},
                                    {"schedule", proposal.schedule},
                                    {"upcoming", upcoming}},
                       worker));
  Trial trial;
  Error error = std::move(answer).moveInto(trial);
  if (!error && trial.outcome == Trial::Outcome::Measured)
    error = checkPossible(trial.seconds);
  static_cast<Proposal &>(trial) = proposal;
  if (!error) {
    trial.share = trial.seconds > 0 ? setup.limitSeconds / trial.seconds : 0;
    return trial;
  }

  Failure failure = takeFailure(std::move(error));
  if (failure.kind == ErrorKind::Missing)
    return make_error<Failure>(failure);
  // The compilation of another schedule may have brought the worker down.
  if (!slots[worker].setup && !upcoming.empty())
    return tryOne(proposal, {}, worker);
  trial.outcome = failure.kind == ErrorKind::Wrong ? Trial::Outcome::Wrong
                                                   : Trial::Outcome::Refused;
  trial.fault = failure.text;
  trial.seconds = 0;
  return trial;
}

Expected<std::vector<Trial>> Bench::tryNext(std::deque<Proposal> &queue,
                                            int64_t count) {
  size_t taken = std::min({slots.size(), queue.size(), size_t(count)});
  std::vector<std::future<Expected<Trial>>> running;
  for (size_t worker = 0; worker < taken; ++worker) {
    std::vector<std::string> upcoming;
    for (size_t at = worker + slots.size();
         at < queue.size() && std::ssize(upcoming) + 1 < setup.cores;
         at += slots.size())
      upcoming.push_back(queue[at].schedule);
    running.push_back(std::async(std::launch::async, &Bench::tryOne, this,
                                 queue[worker], upcoming, worker));
  }
  std::vector<Trial> trials(taken);
  Error errors = Error::success();
  for (auto [trial, future] : zip(trials, running)) {
    errors = joinErrors(std::move(errors), future.get().moveInto(trial));
    queue.pop_front();
  }
  if (errors)
    return errors;
  return trials;
}

Error Bench::screen(StringRef schedule) {
  return call(json::Object{{"do", "screen"}, {"schedule", schedule}})
      .takeError();
}

Expected<std::vector<Timing>> Bench::compare(ArrayRef<std::string> schedules) {
  auto timings = read<std::vector<Timing>>(call(
      json::Object{{"do", "compare"}, {"schedules", json::Array(schedules)}}));
  if (timings)
    for (const Timing &timing : *timings)
      if (Error error = checkPossible(timing.median))
        return error;
  return timings;
}

namespace {
struct RemoteCandidate : Candidate {
  RemoteCandidate(Bench &bench, StringRef schedule, const Signature &signature)
      : bench(bench), schedule(schedule), signature(signature) {}

  StringRef getSchedule() const override { return schedule; }
  const Signature &getSignature() const override { return signature; }

  Error check(uint64_t seed, Values values) override {
    return bench
        .call(json::Object{{"do", "check"},
                           {"schedule", schedule},
                           {"seed", static_cast<int64_t>(seed)},
                           {"values", static_cast<int>(values)}})
        .takeError();
  }

  Expected<std::vector<HostTensor>> run(ArrayRef<StringRef> inputs) override {
    json::Array encoded;
    for (StringRef bytes : inputs)
      encoded.push_back(encodeBase64(bytes));
    auto outputs = read<std::vector<std::string>>(
        bench.call(json::Object{{"do", "run"},
                                {"schedule", schedule},
                                {"inputs", std::move(encoded)}}));
    if (!outputs)
      return outputs.takeError();
    return decodeTensors(signature.outputs, *outputs);
  }

  Bench &bench;
  std::string schedule;
  const Signature &signature;
};
} // namespace

std::unique_ptr<Candidate> Bench::getCandidate(StringRef schedule,
                                               const Signature &signature) {
  return std::make_unique<RemoteCandidate>(*this, schedule, signature);
}

Expected<std::vector<HostTensor>> decodeTensors(ArrayRef<TensorSpec> specs,
                                                ArrayRef<std::string> texts) {
  if (specs.size() != texts.size())
    return badInput(
        formatv("expected {0} tensors, not {1}", specs.size(), texts.size()));
  std::vector<HostTensor> tensors(specs.size());
  for (auto [spec, text, tensor] : zip(specs, texts, tensors)) {
    std::vector<char> bytes;
    if (Error error =
            joinErrors(decodeBase64(text, bytes),
                       HostTensor::allocate(spec.name, spec.type,
                                            cantFail(spec.getShape({})))
                           .moveInto(tensor)))
      return error;
    if (bytes.size() != tensor.bytes.size())
      return badInput(formatv("'{0}' needs {1} bytes, not {2}", spec.name,
                              tensor.bytes.size(), bytes.size()));
    copy(bytes, tensor.getData());
  }
  return tensors;
}

} // namespace kgen
