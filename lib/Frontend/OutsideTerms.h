// Past the ends of the tensors that an index subscripts, a reduction's terms
// are usually all the same. However many they are, they then need no loop.

#ifndef KGEN_FRONTEND_OUTSIDETERMS_H
#define KGEN_FRONTEND_OUTSIDETERMS_H

#include "VaryingRanges.h"

namespace mlir::kgen::frontend {

/// Adds to the result of the range's reduction its terms below 0 and from
/// `extent` on, where no read that the index subscripts bare is in range. Fails
/// unless they have a closed form, and then leaves only unused ops.
LogicalResult addOutsideTerms(const VaryingRange &range, Value extent,
                              const Paddings &paddings);

} // namespace mlir::kgen::frontend

#endif // KGEN_FRONTEND_OUTSIDETERMS_H
