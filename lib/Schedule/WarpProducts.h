// The layouts that `transform.kgen.multiply_in_warps` stands for.

#ifndef KGEN_SCHEDULE_WARPPRODUCTS_H
#define KGEN_SCHEDULE_WARPPRODUCTS_H

#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"
#include "KGen/Schedule/ScheduleOps.h"

namespace mlir::kgen {

/// Whether mma.sync takes a contraction's operands, once any computed one is
/// rounded.
bool hasHalfOperands(linalg::ContractOp product);

/// Checks the step's choices against the sizes of the `tile`, and leaves them
/// on the kernel.
LogicalResult layOutWarpProducts(transform::MultiplyInWarpsOp step,
                                 KernelOp kernel, const NamedSizes &tile,
                                 const NamedSizes &warps,
                                 const NamedSizes &vectors);

/// Leaves out the digits of size 1.
tile::SpreadAttr getSpread(StringAttr dim, SmallVector<tile::Digit> digits);

} // namespace mlir::kgen

#endif // KGEN_SCHEDULE_WARPPRODUCTS_H
