// A context serves one thread, so each job reads its definition into its own.

#include "KGen/Compiler/Service.h"

#include "Diagnostics.h"
#include "KGen/Compiler/Registration.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace mlir::kgen;
using ::kgen::Progress;

static llvm::Expected<ProgramCache::Entry>
compileText(StringRef text, const CompileOptions &options,
            ProgramCache &cache) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  DiagnosticCollector diagnostics(&context, options.onWarning);
  auto definition = parseSourceString<ModuleOp>(text, &context);
  if (!definition)
    return diagnostics.takeError();
  return cache.compile(*definition, options);
}

CompileService::Job CompileService::submit(ModuleOp definition,
                                           CompileOptions options) {
  std::string text;
  llvm::raw_string_ostream os(text);
  definition.print(os, OpPrintingFlags().enableDebugInfo().useLocalScope());

  auto job = std::make_shared<Job::element_type>(
      ::kgen::Ticket::Cancellable::UntilFinished);
  options.isCancelled = [this, job, asked = std::move(options.isCancelled)] {
    if (isClosing || (asked && asked()))
      job->cancel();
    return job->poll() == Progress::Cancelled;
  };
  pool.async([this, job, text = std::move(text), options = std::move(options)] {
    if (!options.isCancelled())
      job->run([&] { return compileText(text, options, cache); });
  });
  return job;
}
