#include "Diagnostics.h"

#include "KGen/Runtime/Error.h"

using namespace mlir;
using namespace mlir::kgen;

static std::string render(const Diagnostic &diagnostic) {
  std::string text;
  llvm::raw_string_ostream os(text);
  Location location = diagnostic.getLocation();
  if (auto place = location->findInstanceOf<FileLineColLoc>())
    os << place.getFilename().getValue() << ':' << place.getLine() << ':'
       << place.getColumn() << ": ";
  os << diagnostic;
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
