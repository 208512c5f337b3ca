#include "KGen/Define/Define.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"

using namespace llvm;

namespace kgen {

constexpr size_t mostRequestBytes = 32 << 10;
constexpr size_t usualReferences = 3, mostReferences = 8;

Error checkRequest(StringRef request) {
  if (request.trim().empty())
    return badInput("the request is empty; say what the operator computes, as "
                    "in \"RMSNorm of bf16 rows of 4096\"");
  if (request.size() > mostRequestBytes)
    return badInput("the request is too long; the limit is " +
                    Twine(mostRequestBytes) + " bytes");
  return Error::success();
}

static const Hit *findPick(StringRef pick, const Found &found) {
  if (size_t place = 0; !pick.getAsInteger(10, place))
    return 1 <= place && place <= found.hits.size() ? &found.hits[place - 1]
                                                    : nullptr;
  for (const Hit &hit : concat<const Hit>(found.hits, found.named))
    if (hit.id == pick || hit.link == pick)
      return &hit;
  return nullptr;
}

Expected<std::vector<Hit>> pickReferences(ArrayRef<std::string> picks,
                                          const Found &found) {
  if (picks.empty())
    return ArrayRef(found.hits).take_front(usualReferences).vec();
  if (picks.size() > mostReferences)
    return badInput("there are over " + Twine(mostReferences) + " references");
  std::vector<Hit> references;
  if (picks.size() == 1 && picks.front() == "none")
    return references;
  for (const std::string &pick : picks) {
    const Hit *hit = findPick(pick, found);
    if (!hit)
      return badInput("there is no reference '" + makePrintable(pick) +
                      "'; give a hit's number or link, the name of one of the "
                      "library's definitions, or none alone");
    references.push_back(*hit);
  }
  return references;
}

Error defineByModel(ChatModel &model, Brief brief, ArrayRef<Hit> references,
                    Examiner &examiner, Outcome &outcome) {
  Expected<std::string> demands = examiner.describeDemands();
  if (!demands)
    return demands.takeError();
  brief.request = outcome.request + *demands;
  for (const Hit &hit : references) {
    brief.references.push_back(hit.text);
    outcome.references.push_back(hit.id);
  }
  auto judge = [&](StringRef definition) {
    outcome.origin = "model";
    return examiner.examine(definition, outcome.exam);
  };
  return writeDefinition(model, brief, judge, outcome.authored);
}

Error defineByLibrary(ArrayRef<Hit> hits, Examiner &examiner,
                      Outcome &outcome) {
  if (Error error = examiner.describeDemands().takeError())
    return error;
  if (none_of(hits, std::mem_fn(&Hit::isDefinition)))
    return missing("there is no definition to offer, and no model to write "
                   "one; try other words, or name one with --model");
  outcome.notes.emplace_back("no model was named, so the closest definitions "
                             "are offered as they are; --model names one");
  std::optional<Failure> first;
  for (const Hit &hit : hits) {
    if (!hit.isDefinition)
      continue;
    Exam exam;
    Error error = examiner.examine(hit.text, exam, hit.link);
    if (!error || !first) {
      outcome.origin = "library";
      outcome.authored.definition = hit.text;
      outcome.exam = std::move(exam);
    }
    if (!error) {
      outcome.notes.push_back("the definition is " + hit.link +
                              ", not fitted to the request's words");
      return Error::success();
    }
    Failure failure = takeFailure(withContext(hit.name, std::move(error)));
    if (failure.kind == ErrorKind::Missing)
      return make_error<Failure>(failure);
    outcome.notes.push_back("passed over " + failure.text);
    if (!first)
      first = failure;
  }
  return make_error<Failure>(*first);
}

} // namespace kgen
