#ifndef KGEN_COMPILER_DIAGNOSTICS_H
#define KGEN_COMPILER_DIAGNOSTICS_H

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/Error.h"

#include <functional>
#include <string>

namespace mlir::kgen {

/// `file:line:column: `, or nothing if the location has none.
std::string describePlace(Location location);

/// While it lives, keeps a context's errors and passes on its warnings.
class DiagnosticCollector : ScopedDiagnosticHandler {
public:
  DiagnosticCollector(MLIRContext *context,
                      std::function<void(StringRef)> onWarning);

  /// The errors so far, as bad input.
  llvm::Error takeError();

private:
  std::string errors;
};

} // namespace mlir::kgen

#endif // KGEN_COMPILER_DIAGNOSTICS_H
