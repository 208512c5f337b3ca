// kgen-opt: mlir-opt with KGen's dialects and passes. It reads definitions too.

#include "KGen/CAPI/Tools.h"
#include "KGen/Compiler/Installation.h"
#include "KGen/Compiler/Registration.h"
#include "KGen/Frontend/Frontend.h"
#include "KGen/Model/Flags.h"
#include "KGen/Runtime/Error.h"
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

static int optimizeDefinition(StringRef input, StringRef output,
                              DialectRegistry &registry) {
  llvm::Expected<std::string> text = translateDefinition(input);
  if (!text)
    return refuse(llvm::toString(text.takeError()));
  std::string message;
  std::unique_ptr<llvm::ToolOutputFile> file = openOutputFile(output, &message);
  if (!file)
    return refuse(message);
  if (failed(MlirOptMain(
          file->os(), llvm::MemoryBuffer::getMemBuffer(*text, "<definition>"),
          registry, MlirOptMainConfig::createFromCLOptions())))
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
  auto [input, output] =
      registerAndParseCLIOptions(argc, argv, "KGen's pass driver\n", registry);
  if (StringRef(input).ends_with_insensitive(".json"))
    return optimizeDefinition(input, output, registry);
  return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
}
