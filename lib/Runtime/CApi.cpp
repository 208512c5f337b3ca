#include "KGen/Runtime/CApi.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Execute.h"

using namespace kgen;
using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;

capi::SignatureView::SignatureView(Signature constant)
    : signature(std::move(constant)) {
  shapes.reserve(signature.inputs.size() + signature.outputs.size());
  for (const TensorSpec &spec :
       llvm::concat<TensorSpec>(signature.inputs, signature.outputs)) {
    const Shape &shape = shapes.emplace_back(llvm::cantFail(spec.getShape({})));
    tensors.push_back({spec.name.c_str(), getName(spec.type).data(),
                       shape.data(), int32_t(shape.size()), spec.isScalar});
  }
  view = {tensors.data(), tensors.data() + signature.inputs.size(),
          int32_t(signature.inputs.size()), int32_t(signature.outputs.size())};
}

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

Error capi::run(const Plan &plan, const Code &code, ArrayRef<int64_t> axes,
                const kgen_argument *arguments, void *workspace,
                Stream stream) {
  const Signature &signature = plan.signature;
  llvm::SmallVector<uint64_t, 16> values;
  if (Error error = convertArguments(signature, arguments, values))
    return error;
  Bindings bindings{
      .axes = axes,
      .inputs = ArrayRef(values).take_front(signature.inputs.size()),
      .outputs = ArrayRef(values).take_back(signature.outputs.size()),
      .workspace = reinterpret_cast<Address>(workspace)};
  return execute(plan, code, bindings, stream);
}
