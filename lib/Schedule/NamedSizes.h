#ifndef KGEN_SCHEDULE_NAMEDSIZES_H
#define KGEN_SCHEDULE_NAMEDSIZES_H

#include "KGen/Schedule/ScheduleOps.h"

namespace mlir::kgen {

/// The inverse of `getNamedSizesAttr`.
NamedSizes getNamedSizes(ArrayAttr attribute);

} // namespace mlir::kgen

#endif // KGEN_SCHEDULE_NAMEDSIZES_H
