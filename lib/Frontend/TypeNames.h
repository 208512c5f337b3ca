// The ways in which people spell element types.

#ifndef KGEN_LIB_FRONTEND_TYPENAMES_H
#define KGEN_LIB_FRONTEND_TYPENAMES_H

#include "KGen/Runtime/ElementType.h"
#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"

namespace mlir::kgen::frontend {

/// Reads "float32", "FP32", "torch.float" and the like.
std::optional<::kgen::ElementType> parseElementType(StringRef spelling);

/// The proper name of each type.
SmallVector<StringRef> getElementTypeNames();

} // namespace mlir::kgen::frontend

#endif // KGEN_LIB_FRONTEND_TYPENAMES_H
