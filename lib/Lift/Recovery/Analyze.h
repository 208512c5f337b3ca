// From a kernel's text to its launch, its shapes and, if it can, its
// definition.

#ifndef KGEN_LIFT_RECOVERY_ANALYZE_H
#define KGEN_LIFT_RECOVERY_ANALYZE_H

#include "../Kernel.h"
#include "llvm/Support/Error.h"

namespace kgen::lift {

/// Fails if the text is no kernel that could be run, but not if it only cannot
/// be lifted. Nothing has yet compared the definition with the kernel. There
/// is an interface only if there is no definition, as without `lifts`.
llvm::Expected<Analysis> analyze(const CudaSource &source, bool lifts);

} // namespace kgen::lift

#endif // KGEN_LIFT_RECOVERY_ANALYZE_H
