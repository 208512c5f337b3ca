#include "Request.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace kgen::serve {

constexpr size_t mostWordBytes = 1000, mostWords = 32;
constexpr int64_t mostRounds = 20;

namespace {
enum class Form {
  /// Any text, as standard input or as the file `detail`.
  Input,
  File,
  /// One of the words in `detail`.
  Choice,
  /// One or several texts that match the pattern `detail`.
  Word,
  Words,
  Rounds,
  Switch
};

struct Member {
  StringLiteral name;
  Form form;
  /// What stands before the value on a command line.
  StringLiteral flag;
  StringLiteral detail;
  StringLiteral description;
};
} // namespace

constexpr StringLiteral expressions = "^[A-Za-z0-9_(][A-Za-z0-9_ ,()+*/%-]*$";

constexpr Member allMembers[] = {
    {"prompt", Form::Input, "", "",
     "The operator in words, such as 'RMSNorm of bf16 rows of 4096'."},
    {"definition", Form::File, "", "definition.json",
     "A KGen definition: its JSON as text, not a file's name."},
    {"schedule", Form::File, "--schedule=", "schedule.mlir",
     "A whole schedule in MLIR's Transform dialect, as text."},
    {"cuda", Form::File, "", "kernel.cu",
     "CUDA source with a __global__ function, as text."},
    {"references", Form::Words, "--reference=", "^.+$",
     "The ids of search hits, or 'none' alone."},
    {"device", Form::Choice, "--device=", "gpu cpu emulator",
     "Where to run. Default: the GPU if there is one, else the CPU. The "
     "emulator checks GPU code without a GPU, at small sizes, and times "
     "nothing."},
    {"target", Form::Choice, "--target=", "sm_90a sm_80 cpu",
     "What to compile for: an H100, any other NVIDIA GPU, or the CPU. "
     "Default: the device's own."},
    {"stage", Form::Choice,
     "--emit=", "kgen kernels linalg schedule tiled tile nvvm llvm ptx cuda",
     "Gives the code at this stage in place of the explanation."},
    {"axes", Form::Words, "--axis=", "^[A-Za-z_][A-Za-z0-9_]*=[0-9]+$",
     "Sizes that replace the defaults, such as 'M=4096'."},
    {"kernel", Form::Word, "--kernel=", "^[A-Za-z_][A-Za-z0-9_:<>, ]*$",
     "Which kernel of the CUDA source, if it has several or is a template."},
    {"block", Form::Word, "--block=", expressions,
     "The CUDA kernel's block, such as '16,16', if it cannot be inferred."},
    {"grid", Form::Word, "--grid=", expressions,
     "Its grid, in its size parameters, such as '(n+255)/256'."},
    {"shared_bytes", Form::Word, "--shared-bytes=", expressions,
     "Its dynamic shared memory."},
    {"shapes", Form::Words,
     "--shape=", "^[A-Za-z_][A-Za-z0-9_]*=[A-Za-z0-9_,()+*/%-]+$",
     "The shapes of its pointers, such as 'A=M,K', if they cannot be "
     "inferred."},
    {"macros", Form::Words, "--macro=", "^[A-Za-z_][A-Za-z0-9_]*=[0-9,]+$",
     "Macros to sweep, such as 'TILE=8,16'."},
    {"rounds", Form::Rounds, "", "", "The most rounds of tuning."},
    {"ask_model", Form::Switch, "", "",
     "Whether the model proposes what to try."}};

constexpr StringRef launchNames[] = {"kernel", "block", "grid", "shared_bytes",
                                     "shapes"};

std::vector<StringRef> withLaunch(Request::Names names) {
  std::vector<StringRef> all = names.vec();
  append_range(all, launchNames);
  return all;
}

static const Member &getMember(StringRef name) {
  const Member *member = find_if(
      allMembers, [&](const Member &each) { return each.name == name; });
  assert(member != std::end(allMembers) && "no such member");
  return *member;
}

static Error checkWord(const Member &member, const json::Value &value) {
  std::optional<StringRef> word = value.getAsString();
  if (word && word->size() <= mostWordBytes && !word->contains('\0') &&
      Regex(member.detail).match(*word))
    return Error::success();
  return badInput("'" + member.name + "' cannot take " +
                  makePrintable(printJson(value), 100) + ". " +
                  member.description);
}

static Error check(const Member &member, const json::Value &value) {
  auto demand = [&](bool isMet, const Twine &what) {
    return isMet ? Error::success()
                 : badInput("the " + member.name + " must be " + what);
  };
  std::optional<StringRef> text = value.getAsString();
  switch (member.form) {
  case Form::Input:
  case Form::File:
    if (text && text->trim().empty())
      return badInput("the " + member.name + " is empty");
    return demand(text.has_value(), "a string");
  case Form::Choice:
    return demand(text && is_contained(split(member.detail, ' '), *text),
                  "one of " + join(split(member.detail, ' '), ", "));
  case Form::Word:
    return checkWord(member, value);
  case Form::Words: {
    const json::Array *words = value.getAsArray();
    if (!words || words->size() > mostWords)
      return demand(false, "a list of at most " + Twine(mostWords));
    for (const json::Value &word : *words)
      if (Error error = checkWord(member, word))
        return error;
    return Error::success();
  }
  case Form::Rounds: {
    int64_t rounds = value.getAsInteger().value_or(-1);
    return demand(0 <= rounds && rounds <= mostRounds,
                  "from 0 to " + Twine(mostRounds));
  }
  case Form::Switch:
    return demand(value.getAsBoolean().has_value(), "true or false");
  }
}

Expected<Request> Request::read(const json::Value &value, Names required,
                                Names optional) {
  const json::Object *given = value.getAsObject();
  if (!given)
    return badInput("a request must be a JSON object");
  auto known = to_vector(concat<const StringRef>(required, optional));
  json::Object members;
  for (const auto &[key, each] : *given) {
    StringRef name = key;
    if (!is_contained(known, name))
      return badInput("there is no member '" + makePrintable(name, 100) +
                      "'; the choices are " + join(known, ", "));
    if (each.getAsNull())
      continue;
    if (Error error = check(getMember(name), each))
      return error;
    members[name.str()] = each;
  }
  for (StringRef name : required)
    if (!members.get(name))
      return badInput("the " + name + " is missing");
  return Request(std::move(members));
}

static json::Object getType(const Member &member) {
  json::Object word{{"type", "string"}, {"pattern", member.detail}};
  switch (member.form) {
  case Form::Input:
  case Form::File:
    return json::Object{{"type", "string"}};
  case Form::Choice:
    return json::Object{{"type", "string"},
                        {"enum", json::Array(split(member.detail, ' '))}};
  case Form::Word:
    return word;
  case Form::Words:
    return json::Object{{"type", "array"}, {"items", std::move(word)}};
  case Form::Rounds:
    return json::Object{{"type", "integer"}};
  case Form::Switch:
    return json::Object{{"type", "boolean"}};
  }
}

json::Value Request::getSchema(Names required, Names optional) {
  json::Object properties;
  for (StringRef name : concat<const StringRef>(required, optional)) {
    const Member &member = getMember(name);
    json::Object property = getType(member);
    property["description"] = member.description;
    properties[name] = std::move(property);
  }
  return json::Object{{"type", "object"},
                      {"properties", std::move(properties)},
                      {"required", json::Array(required)},
                      {"additionalProperties", false}};
}

StringRef Request::getText(StringRef name) const {
  return members.getString(name).value_or("");
}

int64_t Request::getCount(StringRef name) const {
  return members.getInteger(name).value_or(0);
}

bool Request::isOn(StringRef name) const {
  return members.getBoolean(name).value_or(false);
}

void Request::addTo(Command &command, Names names) const {
  for (StringRef name : names) {
    const Member &member = getMember(name);
    if (!has(name))
      continue;
    if (member.form == Form::Input)
      command.add("-").setInput(getText(name));
    else if (member.form == Form::File)
      command.addFile(member.flag, member.detail, getText(name));
    else if (member.form == Form::Words)
      for (const json::Value &word : *members.getArray(name))
        command.add(member.flag + *word.getAsString());
    else
      command.add(member.flag + getText(name));
  }
}

Command Request::makeCommand(StringRef tool, Names names) const {
  Command command(tool);
  addTo(command, names);
  return command;
}

Command Request::makeCudaCommand(StringRef tool, Names names,
                                 const ServeOptions &options) const {
  Command command = makeCommand(tool, withLaunch(names));
  addTo(command, {"cuda"});
  return command.addAll(options.clangFlags);
}

} // namespace kgen::serve
