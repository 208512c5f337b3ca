// Failures that know which exit status they deserve.

#ifndef KGEN_RUNTIME_ERROR_H
#define KGEN_RUNTIME_ERROR_H

#include "llvm/ADT/Twine.h"
#include "llvm/Support/Error.h"
#include <string>

namespace kgen {

/// Each kind's value is the exit status of a tool that meets it.
enum class ErrorKind {
  /// A kernel gave a wrong result, faulted or hung.
  Wrong = 1,
  /// The user's input is invalid, or over a limit.
  BadInput = 2,
  /// The machine lacks something, such as a GPU or an assembler.
  Missing = 3,
};

struct Failure : llvm::ErrorInfo<Failure> {
  static char ID;

  Failure(ErrorKind kind, const llvm::Twine &text)
      : kind(kind), text(text.str()) {}
  void log(llvm::raw_ostream &os) const override;
  std::error_code convertToErrorCode() const override;

  ErrorKind kind;
  std::string text;
};

llvm::Error wrong(const llvm::Twine &text);
llvm::Error badInput(const llvm::Twine &text);
llvm::Error missing(const llvm::Twine &text);

/// Consumes a failed `error`. One of another class counts as bad input.
Failure takeFailure(llvm::Error error);

/// Puts "`context`: " before the text of `error`, and keeps its kind. Success
/// stays success.
llvm::Error withContext(const llvm::Twine &context, llvm::Error error);

} // namespace kgen

#endif // KGEN_RUNTIME_ERROR_H
