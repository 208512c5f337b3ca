// Any text is either refused, or gives valid IR that can be specialised.

#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Frontend/Frontend.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace mlir::kgen;

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  // A context is slow to make, but keeps every name that it has seen.
  static std::optional<MLIRContext> context;
  static unsigned runs = 0;
  if (runs++ % 4096 == 0)
    context.emplace(MLIRContext::Threading::DISABLED);

  auto module = parseDefinition({data, size}, "fuzz.json", *context);
  if (!module) {
    llvm::consumeError(module.takeError());
    return 0;
  }
  if (failed(verify(**module)))
    llvm::report_fatal_error("the frontend made invalid IR");
  if (llvm::errorToBool(resolveSizes(**module).takeError()))
    return 0;
  PassManager passes(&*context);
  passes.addPass(createSpecialize());
  passes.addPass(createChoosePrecision());
  if (failed(passes.run(**module)))
    llvm::report_fatal_error("resolved sizes could not be specialised");
  return 0;
}
