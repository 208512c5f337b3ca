#ifndef KGEN_CONVERSION_KGENTOLINALG_SCATTERS_H
#define KGEN_CONVERSION_KGENTOLINALG_SCATTERS_H

#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"

namespace mlir::kgen {

/// What a scatter's statement sends, over the iotas of its indices.
struct SentElements {
  Value value;
  SmallVector<Value> subscripts;
  SmallVector<Value> indices;
};

/// Whether the kernel adds to the base by reading it, and not atomically.
inline bool readsBase(ScatterOp scatter) {
  return scatter.getDistinct() && !scatter.assigns();
}

/// `old` is the base as an argument to read, if the kernel does that.
void buildScatter(KernelBuilder &builder, ScatterOp scatter, SentElements sent,
                  Value old, Value destination);

} // namespace mlir::kgen

#endif // KGEN_CONVERSION_KGENTOLINALG_SCATTERS_H
