#include "Diagnostics.h"

#include "KGen/Runtime/Error.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen;

std::string mlir::kgen::describePlace(Location location) {
  auto place = location->findInstanceOf<FileLineColLoc>();
  if (!place)
    return "";
  return llvm::formatv("{0}:{1}:{2}: ", place.getFilename().getValue(),
                       place.getLine(), place.getColumn());
}

static std::string render(const Diagnostic &diagnostic) {
  std::string text;
  llvm::raw_string_ostream os(text);
  os << describePlace(diagnostic.getLocation()) << diagnostic;
  for (const Diagnostic &note : diagnostic.getNotes())
    os << "\n  note: " << render(note);
  return text;
}

DiagnosticCollector::DiagnosticCollector(
    MLIRContext *context, std::function<void(StringRef)> onWarning)
    : ScopedDiagnosticHandler(context) {
  // The op may be a whole kernel, which the user has never seen.
  context->printOpOnDiagnostic(false);
  setHandler([this, onWarning = std::move(onWarning)](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      errors += render(diagnostic) + "\n";
    else if (onWarning)
      onWarning(render(diagnostic));
  });
}

llvm::Error DiagnosticCollector::takeError() {
  return ::kgen::badInput(StringRef(std::exchange(errors, {})).rtrim());
}
