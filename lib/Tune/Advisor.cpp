#include "Advisor.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "Prompts.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using mlir::kgen::Choice;
using mlir::kgen::Choices;

namespace kgen {

constexpr size_t mostSentenceBytes = 200;

static std::string getSentence(StringRef text) {
  return makePrintable(text.trim().split('\n').first, mostSentenceBytes);
}

/// The list that a reply's JSON object has under `name`.
static Expected<json::Array> findList(StringRef reply, StringRef name) {
  Expected<json::Value> value = findJsonObject(reply);
  if (!value)
    return value.takeError();
  if (json::Array *list = value->getAsObject()->getArray(name))
    return std::move(*list);
  return badInput("the reply's JSON has no list \"" + name + "\"");
}

static Expected<Proposal> readChanges(const json::Value &value,
                                      const Choices &choices) {
  const json::Object *object = value.getAsObject();
  const json::Array *list = object ? object->getArray("changes") : nullptr;
  if (!list)
    return badInput("it has no list \"changes\"");
  mlir::kgen::Changes changes;
  for (const json::Value &each : *list) {
    auto [name, setting] = each.getAsString().value_or("").split('=');
    if (setting.empty())
      return badInput("a change must be a string NAME=VALUE");
    changes[name.trim().str()] = setting.trim();
  }
  Proposal proposal{getSentence(mlir::kgen::describe(changes))};
  if (Error error = choices.apply(changes).moveInto(proposal.schedule))
    return error;
  if (StringRef reason = object->getString("reason").value_or("").trim();
      !reason.empty())
    proposal.description += ": " + getSentence(reason);
  return proposal;
}

/// Takes only the sequences, and only the characters that steps need. That
/// leaves out MLIR's aliases, resources and affine maps, with which a short
/// text can exhaust the memory or the stack.
static Expected<Proposal> readTransform(StringRef text) {
  Proposal proposal{getSentence(text.split("//").second)};
  std::string code;
  for (StringRef line : split(text, '\n'))
    code += line.split("//").first.str() + "\n";
  size_t begin = code.find("transform.named_sequence");
  size_t end = code.find('}', code.rfind("transform.yield"));
  if (begin == code.npos || end == code.npos || end < begin)
    return badInput("it needs a transform.named_sequence that ends with "
                    "transform.yield");
  StringRef sequences = StringRef(code).slice(begin, end + 1);
  if (!all_of(sequences, [](char each) {
        return isAlnum(each) || isSpace(each) ||
               StringRef("_.,:=%@!\"[](){}").contains(each);
      }))
    return badInput("it has a character that no step needs");
  proposal.schedule = "module attributes {kgen.version = 1, "
                      "transform.with_named_sequence} {\n" +
                      sequences.str() + "\n}\n";
  return proposal;
}

namespace {
/// Gathers the legal proposals from the replies to one request.
class Judge {
public:
  Judge(const TuneProgress &progress, const Choices &choices, const Task &task,
        int64_t count)
      : progress(progress), choices(choices), task(task), count(count) {}

  /// Takes either format, whichever was asked for. Gives the complaints.
  std::string read(StringRef reply);

  std::vector<Proposal> accepted;

private:
  Error admit(Proposal proposal);
  void consider(function_ref<Expected<Proposal>()> read);

  const TuneProgress &progress;
  const Choices &choices;
  const Task &task;
  int64_t count, considered = 0;
  std::string complaints;
};
} // namespace

Error Judge::admit(Proposal proposal) {
  if (Error error = progress.space.complete(proposal.schedule)
                        .moveInto(proposal.schedule))
    return error;
  const Trial *earlier = progress.find(proposal.schedule);
  if (earlier && task.mayRepeat && earlier->fault.empty())
    earlier = nullptr;
  if (earlier || any_of(accepted, [&](const Proposal &other) {
        return other.schedule == proposal.schedule;
      }))
    return badInput("it has been tried already" +
                    (earlier ? " (" + describeOutcome(*earlier) + ")" : ""));
  if (Error error = progress.screen(proposal.schedule))
    return error;
  accepted.push_back(std::move(proposal));
  return Error::success();
}

void Judge::consider(function_ref<Expected<Proposal>()> read) {
  if (++considered > count || std::ssize(accepted) == count)
    return;
  Expected<Proposal> proposal = read();
  if (Error error = proposal ? admit(*proposal) : proposal.takeError())
    complaints += formatv("proposal {0}: {1}\n", considered,
                          makePrintable(toString(std::move(error))));
}

std::string Judge::read(StringRef reply) {
  considered = 0;
  complaints.clear();
  if (reply.contains("transform.named_sequence") &&
      !reply.contains("\"proposals\"")) {
    for (StringRef piece : split(reply, "```"))
      if (piece.contains("transform.named_sequence @"))
        consider([&] { return readTransform(piece); });
  } else if (Expected<json::Array> list = findList(reply, "proposals")) {
    for (const json::Value &each : *list)
      consider([&] { return readChanges(each, choices); });
  } else {
    return toString(list.takeError());
  }
  if (considered == 0)
    return "the reply holds no proposal";
  return std::ssize(accepted) == count ? ""
                                       : StringRef(complaints).rtrim().str();
}

Expected<std::vector<Proposal>> Advisor::propose(const TuneProgress &progress,
                                                 const Task &task,
                                                 int64_t count) {
  Expected<Choices> choices = progress.space.getChoices(progress.best.schedule);
  if (!choices)
    return choices.takeError();
  std::vector<Choice> offered = choices->list();
  erase_if(offered, [&](const Choice &choice) {
    return choice.alternatives.empty() ||
           (!task.families.empty() &&
            !is_contained(task.families, choice.getFamily()));
  });
  if (offered.empty())
    return std::vector<Proposal>();

  Judge judge(progress, *choices, task, count);
  Expected<std::string> complaint = askUntilRight(
      *model,
      options.wantsTransform
          ? askForTransform(progress, task.instruction, count)
          : askForChanges(progress, offered, task.instruction, count),
      options.repairs, [&](StringRef reply) { return judge.read(reply); });
  if (!complaint && judge.accepted.empty())
    return complaint.takeError();
  if (!complaint)
    progress.remark(toString(complaint.takeError()));
  else if (judge.accepted.empty())
    progress.remark("the model gave no legal schedule: " + *complaint);
  return judge.accepted;
}

Expected<std::vector<Task>> Advisor::plan(const TuneProgress &progress,
                                          int64_t count) {
  Expected<Choices> choices = progress.space.getChoices(progress.best.schedule);
  if (!choices)
    return choices.takeError();
  std::vector<Task> tasks;
  auto read = [&](StringRef reply) -> std::string {
    Expected<json::Array> steps = findList(reply, "plan");
    if (!steps)
      return toString(steps.takeError());
    if (!all_of(*steps, [](auto &step) { return step.getAsString(); }))
      return "each step must be a string";
    for (const json::Value &step : *steps)
      if (std::ssize(tasks) < count)
        tasks.push_back({getSentence(*step.getAsString())});
    return "";
  };
  Expected<std::string> complaint =
      askUntilRight(*model, askForPlan(progress, choices->list(), count),
                    options.repairs, read);
  if (!complaint)
    return complaint.takeError();
  if (!complaint->empty())
    progress.remark("the model gave no plan: " + *complaint);
  return tasks;
}

} // namespace kgen
