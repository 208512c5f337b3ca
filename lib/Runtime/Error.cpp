#include "KGen/Runtime/Error.h"

using namespace llvm;

namespace kgen {

char Failure::ID;

void Failure::log(raw_ostream &os) const { os << text; }

std::error_code Failure::convertToErrorCode() const {
  return inconvertibleErrorCode();
}

Error wrong(const Twine &text) {
  return make_error<Failure>(ErrorKind::Wrong, text);
}

Error badInput(const Twine &text) {
  return make_error<Failure>(ErrorKind::BadInput, text);
}

Error missing(const Twine &text) {
  return make_error<Failure>(ErrorKind::Missing, text);
}

Failure takeFailure(Error error) {
  ErrorKind kind = ErrorKind::BadInput;
  std::string text = toString(
      handleErrors(std::move(error), [&](std::unique_ptr<Failure> failure) {
        kind = failure->kind;
        return Error(std::move(failure));
      }));
  return {kind, text};
}

Error withContext(const Twine &context, Error error) {
  if (!error)
    return Error::success();
  Failure failure = takeFailure(std::move(error));
  return make_error<Failure>(failure.kind, context + ": " + failure.text);
}

} // namespace kgen
