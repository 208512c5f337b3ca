#include "UserFunction.h"

#include "Command.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace llvm;

namespace kgen {

#pragma clang diagnostic ignored "-Wc23-extensions"
constexpr unsigned char script[] = {
#embed "call_function.py"
};

/// Gives what the script prints, which is its complaint if it fails.
static Expected<std::string> runScript(const ExamOptions &options,
                                       ArrayRef<StringRef> arguments) {
  SmallVector<StringRef> command = {
      options.python, "-c", toStringRef(ArrayRef(script)), options.function};
  append_range(command, arguments);
  Expected<Finished> python =
      runCommand(command, static_cast<unsigned>(std::ceil(options.seconds)));
  if (!python)
    return python.takeError();
  if (python->status == 0)
    return python->output;
  if (python->output.empty())
    return badInput(options.python + " failed: " + python->errors);
  bool isMissing = python->status == static_cast<int>(ErrorKind::Missing);
  return (isMissing ? missing : badInput)(python->output);
}

Expected<std::string> readUserFunction(const ExamOptions &options) {
  return runScript(options, {});
}

static json::Array describe(ArrayRef<TensorSpec> specs) {
  json::Array list;
  for (const TensorSpec &spec : specs)
    list.push_back(json::Object{{"name", spec.name},
                                {"dtype", getName(spec.type)},
                                {"is_scalar", spec.isScalar}});
  return list;
}

Expected<SafetensorsFile> callUserFunction(const ExamOptions &options,
                                           const Signature &signature,
                                           ArrayRef<TensorView> inputs) {
  auto scratch = ScratchFolder::create();
  if (!scratch)
    return scratch.takeError();
  std::string inputsPath = **scratch / "inputs";
  std::string outputsPath = **scratch / "outputs";
  if (Error error = writeSafetensors(inputsPath, inputs))
    return error;
  if (Error error =
          runScript(options,
                    {inputsPath, printJson(describe(signature.inputs)),
                     outputsPath, printJson(describe(signature.outputs))})
              .takeError())
    return error;
  return SafetensorsFile::open(outputsPath);
}

} // namespace kgen
