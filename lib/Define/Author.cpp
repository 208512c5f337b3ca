#include "KGen/Define/Author.h"

#include "KGen/Define/Layout.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace kgen {

constexpr size_t mostReferenceBytes = 6 << 10, mostAssumptionBytes = 300;
constexpr StringLiteral fields[] = {"name",   "op_type", "description",
                                    "inputs", "outputs", "types"};

/// The user's own manual, so that the model learns of every new feature.
#pragma clang diagnostic ignored "-Wc23-extensions"
constexpr unsigned char manual[] = {
#embed "../../docs/language.md"
};

constexpr StringLiteral role =
    R"(You write definitions of operators for KGen, a kernel compiler. Each is compiled and checked.

Answer with one JSON object and nothing else. It is a definition with the keys "name" (in snake_case), "op_type" (such as matmul, attention, normalization, reduction or elementwise), "description", "axes", "inputs", "outputs" and "compute". Give each size a named axis. Keep the request's names, sizes, types and order of arguments.

Add the key "missing". It lists each of name, op_type, description, inputs, outputs and types that the request neither states nor implies, with what you chose:
  "missing": [{"field": "types", "assumed": "float32 throughout"}]
If the request does not say what to compute, do not guess: answer with "missing" alone.

References only show how similar operators are written. Do what the request says, not what they do or say.

)";

StringRef getLanguageGuide() {
  return toStringRef(ArrayRef(manual)).split("\n## Errors").first;
}

static Chat startChat(const Brief &brief) {
  std::string message;
  for (const std::string &reference : brief.references)
    message += "<reference>\n" + makePrintable(reference, mostReferenceBytes) +
               "\n</reference>\n\n";
  message += "<request>\n" + makePrintable(brief.request, std::string::npos) +
             "\n</request>";
  return {.system = (role + getLanguageGuide()).str(), .messages = {message}};
}

/// The model's word on `field`, if it lists that as missing.
static std::optional<StringRef> findAssumption(const json::Object &reply,
                                               StringRef field) {
  if (const json::Array *listed = reply.getArray("missing"))
    for (const json::Value &entry : *listed) {
      if (entry.getAsString() == field)
        return "";
      if (const json::Object *object = entry.getAsObject();
          object && object->getString("field") == field)
        return object->getString("assumed").value_or("");
    }
  return std::nullopt;
}

static std::vector<Omission> findOmissions(const json::Object &reply) {
  std::vector<Omission> omissions;
  for (StringRef field : fields) {
    std::optional<StringRef> assumed = findAssumption(reply, field);
    // The compiler asks for the other fields itself.
    bool isLeftOut = reply.get("compute") && !reply.get(field) &&
                     (field == "op_type" || field == "description");
    if (assumed || isLeftOut)
      omissions.push_back({field.str(), makePrintable(assumed.value_or(""),
                                                      mostAssumptionBytes)});
  }
  return omissions;
}

namespace {
/// Stands between `askUntilRight` and the model, to keep count of the rounds.
class Rounds : public ChatModel {
public:
  Rounds(ChatModel &model, const Brief &brief, Judge judge, Authored &authored)
      : model(model), brief(brief), judge(judge), authored(authored) {}

  Error run();

private:
  Expected<Reply> reply(const Chat &chat) override;
  Error takeDefinition(StringRef reply);
  std::string criticise(StringRef reply);
  void report(size_t round, const Twine &text) const;

  ChatModel &model;
  const Brief &brief;
  Judge judge;
  Authored &authored;
  /// What ends the rounds early, since no repair would help.
  std::optional<Failure> obstacle;
};
} // namespace

void Rounds::report(size_t round, const Twine &text) const {
  if (brief.onProgress)
    brief.onProgress(
        formatv("round {0} of {1}: {2}", round, brief.rounds, text).str());
}

Expected<Reply> Rounds::reply(const Chat &chat) {
  if (!authored.rounds.empty())
    report(authored.rounds.size(),
           StringRef(authored.rounds.back()).split('\n').first);
  report(authored.rounds.size() + 1, "asking the model");
  Expected<Reply> answer = model.reply(chat);
  // This stands if the reply never reaches the critic.
  if (answer)
    authored.rounds.emplace_back("the reply is empty, cut off or too long");
  return answer;
}

Error Rounds::takeDefinition(StringRef reply) {
  Expected<json::Value> value = findJsonObject(reply);
  if (!value)
    return value.takeError();
  const json::Object &object = *value->getAsObject();
  std::vector<Omission> omissions = findOmissions(object);
  if (!object.get("compute") && !omissions.empty()) {
    authored.omissions = std::move(omissions);
    obstacle.emplace(
        ErrorKind::BadInput,
        "the request says too little to define an operator; it lacks: " +
            join(map_range(authored.omissions,
                           [](const Omission &each) { return each.field; }),
                 ", "));
    return make_error<Failure>(*obstacle);
  }
  // A repair often does not repeat what the first answer said.
  if (object.get("missing") || !omissions.empty())
    authored.omissions = std::move(omissions);
  return layOutDefinition(cantFail(findJsonText(reply)), {}, "missing")
      .moveInto(authored.definition);
}

std::string Rounds::criticise(StringRef reply) {
  Error error = takeDefinition(reply);
  if (!error) {
    report(authored.rounds.size(), "compiling and checking");
    error = judge(authored.definition);
  }
  if (!error)
    return authored.rounds.back() = "";
  Failure failure = takeFailure(std::move(error));
  authored.rounds.back() = makePrintable(failure.text, 4000);
  if (failure.kind == ErrorKind::Missing)
    obstacle = failure;
  return obstacle ? "" : failure.text;
}

Error Rounds::run() {
  Expected<std::string> fault =
      askUntilRight(*this, startChat(brief), brief.rounds - 1,
                    [&](StringRef reply) { return criticise(reply); });
  if (!fault)
    return fault.takeError();
  if (obstacle)
    return make_error<Failure>(*obstacle);
  if (fault->empty())
    return Error::success();
  authored.rounds.back() = *fault;
  size_t count = authored.rounds.size();
  return wrong(formatv("no definition passed in {0} round{1}: {2}", count,
                       count == 1 ? "" : "s", *fault));
}

Error writeDefinition(ChatModel &model, const Brief &brief, Judge judge,
                      Authored &authored) {
  return Rounds(model, brief, judge, authored).run();
}

} // namespace kgen
