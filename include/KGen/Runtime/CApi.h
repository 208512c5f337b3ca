// What the C APIs of the compiler and of the runtime share.

#ifndef KGEN_RUNTIME_CAPI_H
#define KGEN_RUNTIME_CAPI_H

#include "KGen/CAPI/KGen.h"
#include "KGen/Runtime/Device.h"

namespace kgen::capi {

/// A signature of constant sizes, and C's view of it.
class SignatureView {
public:
  explicit SignatureView(Signature constant);
  SignatureView(const SignatureView &) = delete;

  const kgen_signature &get() const { return view; }

private:
  Signature signature;
  std::vector<Shape> shapes;
  std::vector<kgen_tensor> tensors;
  kgen_signature view;
};

/// Keeps a failure's text for `kgen_get_error`.
kgen_status report(llvm::Error error);

/// Appends each tensor's address and each scalar's bits.
llvm::Error convertArguments(const Signature &signature,
                             const kgen_argument *arguments,
                             llvm::SmallVectorImpl<uint64_t> &values);

/// Does what `kgen_operator_run` promises.
llvm::Error run(const Plan &plan, const Code &code,
                llvm::ArrayRef<int64_t> axes, const kgen_argument *arguments,
                void *workspace, Stream stream);

} // namespace kgen::capi

#endif // KGEN_RUNTIME_CAPI_H
