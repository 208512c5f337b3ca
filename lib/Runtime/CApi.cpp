#include "KGen/Runtime/CApi.h"

#include "KGen/Runtime/Device.h"
#include "KGen/Runtime/Error.h"

using namespace kgen;
using llvm::Error;
using llvm::Expected;

static thread_local std::string lastError;

kgen_status capi::report(Error error) {
  if (!error)
    return KGEN_OK;
  Failure failure = takeFailure(std::move(error));
  lastError = std::move(failure.text);
  return kgen_status(failure.kind);
}

const char *kgen_get_error() { return lastError.c_str(); }

/// A tensor's address, or a scalar's bits.
static Expected<uint64_t> getBits(const TensorSpec &spec,
                                  kgen_argument argument) {
  if (!spec.isScalar)
    return reinterpret_cast<Address>(argument.tensor);
  uint64_t bits = 0;
  if (isFloat(spec.type)) {
    storeDouble(spec.type, argument.real, &bits);
    return bits;
  }
  storeInteger(spec.type, argument.integer, &bits);
  if (loadInteger(spec.type, &bits) != argument.integer)
    return badInput("'" + spec.name + "' is " + llvm::Twine(argument.integer) +
                    ", which does not fit " + getName(spec.type));
  return bits;
}

Error capi::convertArguments(const Signature &signature,
                             const kgen_argument *arguments,
                             llvm::SmallVectorImpl<uint64_t> &values) {
  for (const TensorSpec &spec :
       llvm::concat<const TensorSpec>(signature.inputs, signature.outputs))
    if (Error error =
            getBits(spec, *arguments++).moveInto(values.emplace_back()))
      return error;
  return Error::success();
}
