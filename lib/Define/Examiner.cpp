#include "KGen/Define/Examiner.h"

#include "Command.h"
#include "Examination.h"
#include "KGen/Frontend/Frontend.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Safetensors.h"
#include "KGen/Support/ForeignText.h"
#include "UserFunction.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <nlohmann/json.hpp>

using namespace llvm;

namespace kgen {

constexpr size_t mostTensorsShown = 64;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ExamOptions, device, axes, seed, inputs,
                                   isSample, function, python, slack, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Check, against, verdict, sizes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkedExample, sizes, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Exam, checks, example, notes)

namespace {
struct Request {
  std::string definition, fileName;
  /// For the function's files. The parent removes it, as the child may be
  /// killed.
  std::string scratch;
  ExamOptions options;
};

struct Answer {
  Exam exam;
  /// An `ErrorKind` and its text, or 0.
  int kind = 0;
  std::string fault;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, definition, fileName, scratch,
                                   options)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Answer, exam, kind, fault)
} // namespace

template <typename T>
static std::string encode(const T &message) {
  return nlohmann::json(message).dump(-1, ' ', false,
                                      nlohmann::json::error_handler_t::replace);
}

/// Both ends are this program, so a message has the right form.
template <typename T>
static T decode(StringRef line) {
  return nlohmann::json::parse(line).get<T>();
}

Examiner::Examiner(ExamOptions options)
    : options(std::move(options)),
      worker(createChildProcess("kgen-define", examinerFlag)) {}

static Expected<std::string> describeData(const ExamOptions &options) {
  Expected<SafetensorsFile> file = SafetensorsFile::open(options.inputs);
  if (!file)
    return file.takeError();
  std::string text = formatv(
      "\n\nThe inputs{0} must have the names, types and shapes of this data:",
      options.isSample ? " and outputs" : "");
  for (const TensorView &tensor :
       file->getTensors().take_front(mostTensorsShown))
    text += formatv("\n{0}: {1} [{2:$[, ]}]", makePrintable(tensor.name, 100),
                    getName(tensor.type),
                    make_range(tensor.shape.begin(), tensor.shape.end()));
  return text;
}

Expected<std::string> Examiner::describeDemands() {
  if (!(options.slack > 0 && options.slack <= 1e4))
    return badInput("the slack must be above 0, and at most 10000");
  if (!(options.seconds > 0 && options.seconds <= 86400))
    return badInput("a round needs up to 86400 seconds");
  for (const std::string &axis : options.axes)
    if (Error error = mlir::kgen::parseAxisSize(axis).takeError())
      return error;

  std::string axes, data, source;
  if (!options.axes.empty())
    axes = "\n\nIt must have these axes: " + join(options.axes, " ");
  if (!options.inputs.empty())
    if (Error error = describeData(options).moveInto(data))
      return error;
  if (options.function.empty())
    return axes + data;
  if (Error error = readUserFunction(options).moveInto(source))
    return error;
  return axes + data +
         "\n\nIt must take the arguments of this function, and agree with "
         "it:\n" +
         source;
}

Error Examiner::examine(StringRef definition, Exam &exam, StringRef fileName) {
  exam = {};
  std::unique_ptr<ScratchFolder> scratch;
  if (!options.function.empty())
    if (Error error = ScratchFolder::create().moveInto(scratch))
      return error;
  Expected<std::string> line =
      worker->call(encode(Request{definition.str(), fileName.str(),
                                  scratch ? *scratch / "" : "", options}),
                   Worker::Seconds(options.seconds));
  if (!line)
    return withContext("compiling and checking the definition",
                       line.takeError());
  auto answer = decode<Answer>(*line);
  exam = std::move(answer.exam);
  if (answer.kind == 0)
    return Error::success();
  // A kernel that faults spoils its process's GPU context.
  if (ErrorKind(answer.kind) == ErrorKind::Wrong)
    worker->stop();
  return make_error<Failure>(ErrorKind(answer.kind), answer.fault);
}

void serveExaminer() {
  serveParent([](StringRef line) {
    auto request = decode<Request>(line);
    if (!request.scratch.empty())
      setenv("TMPDIR", request.scratch.c_str(), /*overwrite=*/1);
    Answer answer;
    if (Error error = examineHere(request.definition, request.fileName,
                                  request.options, answer.exam)) {
      Failure failure = takeFailure(std::move(error));
      answer.kind = static_cast<int>(failure.kind);
      answer.fault = makePrintable(failure.text, 4000);
    }
    return encode(answer);
  });
}

} // namespace kgen
