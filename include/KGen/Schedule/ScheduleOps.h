#ifndef KGEN_SCHEDULE_SCHEDULEOPS_H
#define KGEN_SCHEDULE_SCHEDULEOPS_H

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/Dialect/Transform/IR/TransformTypes.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"

namespace mlir::kgen {

using NamedSizes = llvm::MapVector<StringAttr, int64_t>;

ArrayAttr getNamedSizesAttr(MLIRContext *context, const NamedSizes &sizes);
bool isNamedSizes(ArrayAttr attribute);

void registerScheduleOps(DialectRegistry &registry);

} // namespace mlir::kgen

#define GET_OP_CLASSES
#include "KGen/Schedule/ScheduleOps.h.inc"

#endif // KGEN_SCHEDULE_SCHEDULEOPS_H
