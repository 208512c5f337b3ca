// What the C APIs of the compiler and of the runtime share.

#ifndef KGEN_RUNTIME_CAPI_H
#define KGEN_RUNTIME_CAPI_H

#include "KGen/CAPI/KGen.h"
#include "KGen/Runtime/Plan.h"

namespace kgen::capi {

/// Keeps a failure's text for `kgen_get_error`.
kgen_status report(llvm::Error error);

/// Appends each tensor's address and each scalar's bits.
llvm::Error convertArguments(const Signature &signature,
                             const kgen_argument *arguments,
                             llvm::SmallVectorImpl<uint64_t> &values);

} // namespace kgen::capi

#endif // KGEN_RUNTIME_CAPI_H
