// kgen-opt: mlir-opt with KGen's dialects and passes. It reads definitions too.

#include "KGen/CAPI/Tools.h"
#include "KGen/Compiler/Installation.h"
#include "KGen/Compiler/Pipeline.h"
#include "KGen/Compiler/Registration.h"
#include "KGen/Frontend/Frontend.h"
#include "KGen/Model/Flags.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Target/Accelerator.h"
#include "KGen/Tune/Passes.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;

/// The definition at `path` as MLIR, whose locations point into the JSON.
static llvm::Expected<std::string> translateDefinition(StringRef path) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  auto module = mlir::kgen::loadDefinition(path, context);
  if (!module)
    return module.takeError();
  std::string text;
  llvm::raw_string_ostream stream(text);
  (*module)->print(stream, OpPrintingFlags().enableDebugInfo());
  return text;
}

static int refuse(const Twine &message) {
  llvm::WithColor::error() << message << '\n';
  return static_cast<int>(::kgen::ErrorKind::BadInput);
}

static llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readInput(StringRef path) {
  if (path.ends_with_insensitive(".json")) {
    llvm::Expected<std::string> text = translateDefinition(path);
    if (!text)
      return text.takeError();
    return llvm::MemoryBuffer::getMemBufferCopy(*text, "<definition>");
  }
  std::string message;
  if (std::unique_ptr<llvm::MemoryBuffer> file = openInputFile(path, &message))
    return file;
  return ::kgen::badInput(message);
}

/// The command line's options, with any target's pipeline ahead of its passes.
static llvm::Expected<MlirOptMainConfig> configure(StringRef targetName) {
  MlirOptMainConfig given = MlirOptMainConfig::createFromCLOptions();
  if (targetName.empty())
    return given;
  auto target = mlir::kgen::accel::findTargetOrFile(targetName);
  if (!target)
    return target.takeError();
  return MlirOptMainConfig(given).setPassPipelineSetupFn(
      [given, target = *target](PassManager &passes) {
        mlir::kgen::buildPipeline(passes, {.target = target, .schedule = {}});
        return given.setupPassPipeline(passes);
      });
}

static int optimize(StringRef input, StringRef output, StringRef target,
                    DialectRegistry &registry) {
  llvm::Expected<MlirOptMainConfig> config = configure(target);
  if (!config)
    return refuse(llvm::toString(config.takeError()));
  auto text = readInput(input);
  if (!text)
    return refuse(llvm::toString(text.takeError()));
  std::string message;
  std::unique_ptr<llvm::ToolOutputFile> file = openOutputFile(output, &message);
  if (!file)
    return refuse(message);
  if (failed(MlirOptMain(file->os(), std::move(*text), registry, *config)))
    return EXIT_FAILURE;
  file->keep();
  return EXIT_SUCCESS;
}

int kgen_opt_main(int argc, char **argv) {
  DialectRegistry registry;
  mlir::kgen::registerDialects(registry);
  mlir::kgen::registerPasses();
  llvm::cl::OptionCategory category("Options of --kgen-llm-schedule");
  ::kgen::ModelFlags model(category);
  registerPass(
      [&] { return mlir::kgen::createLlmSchedulePass(model.getOptions()); });
  llvm::cl::SetVersionPrinter(mlir::kgen::printVersion);
  llvm::cl::opt<std::string> target(
      "target", llvm::cl::value_desc("name|file"),
      llvm::cl::desc("First lower the input all the way for this target"));
  auto [input, output] =
      registerAndParseCLIOptions(argc, argv, "KGen's pass driver\n", registry);
  if (!target.empty() || StringRef(input).ends_with_insensitive(".json"))
    return optimize(input, output, target, registry);
  return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
}
