#include "KGen/Tune/Exchange.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Files.h"
#include "KGen/Support/ForeignText.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace kgen {

constexpr int64_t formatVersion = 1;
constexpr uint64_t mostBytes = 64 << 20;

static bool fromJSON(const json::Value &value, Exchange &exchange,
                     json::Path path) {
  json::ObjectMapper object(value, path);
  int64_t version = 0;
  if (!object || !object.map("version", version))
    return false;
  if (version != formatVersion) {
    path.field("version").report("expected 1");
    return false;
  }
  return object.mapOptional("kernels", exchange.kernels) &&
         object.map("trials", exchange.trials);
}

Expected<Exchange> Exchange::read(StringRef path) {
  Expected<std::string> text = readFile(path, mostBytes);
  if (!text)
    return text.takeError();
  Expected<Exchange> exchange = parseJson<Exchange>(*text, "proposals");
  if (!exchange)
    return withContext("'" + path + "' is no file of proposals",
                       exchange.takeError());
  return exchange;
}

std::vector<Proposal> Exchange::getProposals() const {
  std::vector<Proposal> proposals;
  for (const Trial &trial : trials)
    if (trial.outcome == Trial::Outcome::Proposed)
      proposals.push_back(trial);
  return proposals;
}

Error Exchange::update(const TuneResult &result, StringRef path) {
  for (const Trial &trial : result.trials) {
    auto known = find_if(trials, [&](const Trial &other) {
      return other.schedule == trial.schedule;
    });
    if (known == trials.end())
      trials.push_back(trial);
    else
      *known = trial;
  }
  json::Value file = json::Object{{"version", formatVersion},
                                  {"kernels", result.kernels},
                                  {"trials", trials}};
  return replaceFile(path,
                     [&](raw_ostream &os) { os << formatv("{0:2}\n", file); });
}

} // namespace kgen
