#include "Jobs.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/RandomNumberGenerator.h"

using namespace llvm;

namespace kgen::serve {

constexpr size_t mostUnfinished = 8, mostRuns = 200, mostOtherJobs = 32;
constexpr size_t mostLogLines = 500, mostErrorBytes = 16 << 10;

json::Object Job::read() const {
  std::scoped_lock lock(mutex);
  return record;
}

json::Value Job::get(StringRef path) const {
  std::scoped_lock lock(mutex);
  const json::Object *object = &record;
  const json::Value *value = nullptr;
  for (StringRef key : split(path, '.')) {
    value = object ? object->get(key) : nullptr;
    object = value ? value->getAsObject() : nullptr;
  }
  return value ? *value : nullptr;
}

std::string Job::getText(StringRef path) const {
  return get(path).getAsString().value_or("").str();
}

void Job::set(StringRef key, json::Value value) {
  std::scoped_lock lock(mutex);
  record[key.str()] = std::move(value);
}

void Job::addToLog(StringRef line) {
  std::scoped_lock lock(mutex);
  json::Array &log = *record.getArray("log");
  if (log.size() == mostLogLines)
    log.erase(log.begin());
  log.push_back(line.str());
}

bool Job::isUnfinished() const {
  std::string state = getText("state");
  return state == "queued" || state == "running";
}

bool Job::move(StringRef from, StringRef to) {
  std::scoped_lock lock(mutex);
  if (record.getString("state") != from)
    return false;
  record["state"] = to.str();
  return true;
}

static bool isRun(const Job &job) { return job.getText("kind") == "run"; }

Expected<std::string> makeRandomName(size_t bytes) {
  std::vector<uint8_t> random(bytes);
  if (std::error_code code = getRandomBytes(random.data(), bytes))
    return missing("cannot draw random numbers: " + code.message());
  return toHex(random, /*LowerCase=*/true);
}

Jobs::Jobs(History opened, StopRequest isEnding)
    : history(std::move(opened)), isEnding(std::move(isEnding)) {
  for (json::Object &record : history.load()) {
    Job &job = *jobs.emplace_back(std::make_shared<Job>(std::move(record)));
    if (job.isUnfinished())
      job.set("state", "interrupted");
  }
}

Expected<std::shared_ptr<Job>> Jobs::submit(StringRef kind, json::Value request,
                                            Work work) {
  Expected<std::string> id = makeRandomName(8);
  if (!id)
    return id.takeError();
  std::scoped_lock lock(mutex);
  if (static_cast<size_t>(count_if(jobs, [](const auto &job) {
        return job->isUnfinished();
      })) >= mostUnfinished)
    return missing(Twine(mostUnfinished) +
                   " jobs are unfinished already; wait for one, or cancel it");

  std::chrono::duration<double> now =
      std::chrono::system_clock::now().time_since_epoch();
  auto job = std::make_shared<Job>(json::Object{{"version", History::version},
                                                {"id", *id},
                                                {"kind", kind.str()},
                                                {"created", now.count()},
                                                {"state", "queued"},
                                                {"request", std::move(request)},
                                                {"log", json::Array()}});
  jobs.push_back(job);
  save(*job);
  forgetOldest(/*amongRuns=*/true, mostRuns);
  forgetOldest(/*amongRuns=*/false, mostOtherJobs);
  (isRun(*job) ? runners : helpers).async([this, job, work] {
    perform(*job, work);
  });
  return job;
}

void Jobs::perform(Job &job, const Work &work) {
  if (isEnding() || !job.move("queued", "running"))
    return;
  Error error = work(job, {[&] { return job.isCancelled || isEnding(); },
                           [&](StringRef line) { job.addToLog(line); }});
  StringRef state = !error            ? "done"
                    : job.isCancelled ? "cancelled"
                    : isEnding()      ? "interrupted"
                                      : "failed";
  std::string fault = toString(std::move(error));
  if (state == "failed")
    job.set("error", makePrintable(fault, mostErrorBytes));
  // Nobody can find the job finished, and forget it, before it is saved.
  std::scoped_lock lock(mutex);
  job.move("running", state);
  save(job);
}

void Jobs::save(Job &job) {
  if (isRun(job))
    if (Error error = history.save(job.read()))
      job.set("warning", makePrintable("This run is not in the history: " +
                                       toString(std::move(error))));
}

std::shared_ptr<Job> Jobs::find(StringRef id) const {
  std::scoped_lock lock(mutex);
  auto found =
      find_if(jobs, [&](const auto &job) { return job->getText("id") == id; });
  return found == jobs.end() ? nullptr : *found;
}

std::vector<std::shared_ptr<Job>> Jobs::getRuns() const {
  std::scoped_lock lock(mutex);
  std::vector<std::shared_ptr<Job>> runs;
  copy_if(jobs, std::back_inserter(runs),
          [](const auto &job) { return isRun(*job); });
  return runs;
}

void Jobs::cancel(Job &job) {
  job.isCancelled = true;
  std::scoped_lock lock(mutex);
  if (job.move("queued", "cancelled"))
    save(job);
}

Error Jobs::forget(Job &job) {
  std::scoped_lock lock(mutex);
  if (job.isUnfinished())
    return badInput("the job is unfinished; cancel it first");
  if (Error error = history.remove(job.getText("id")))
    return error;
  std::erase_if(jobs, [&](const auto &each) { return each.get() == &job; });
  return Error::success();
}

void Jobs::forgetOldest(bool amongRuns, size_t most) {
  auto alike = filter_to_vector(
      jobs, [&](const auto &job) { return isRun(*job) == amongRuns; });
  for (size_t at = 0; at + most < alike.size(); ++at)
    consumeError(forget(*alike[at]));
}

} // namespace kgen::serve
