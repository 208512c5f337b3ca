// How passes say what they chose not to do. Remarks cost nothing unless someone
// listens, as `kgen-run --explain` and `kgen-opt --remarks-filter` do.

#ifndef KGEN_DIALECT_KGEN_UTILS_REMARKS_H
#define KGEN_DIALECT_KGEN_UTILS_REMARKS_H

#include "mlir/IR/Remarks.h"

namespace mlir::kgen {

/// `owner` names the kernel that it concerns or, before there are kernels, a
/// statement that the kernel stores. `topic` is what was refused.
inline void remarkRefusal(Location loc, StringRef owner, StringRef topic,
                          const Twine &reason) {
  auto options =
      remark::RemarkOpts::name(topic).category("kgen").function(owner);
  remark::missed(loc, options) << StringRef(reason.str());
}

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_UTILS_REMARKS_H
