// Recovers a tensor's dimensions from its flat subscripts. In `(b * H + y) * W
// + x`, the strides 1, W and H * W each divide the next, and they are taken for
// the tensor's if every subscript then stays inside its dimension.

#ifndef KGEN_LIFT_RECOVERY_SHAPES_H
#define KGEN_LIFT_RECOVERY_SHAPES_H

#include "../Symbolic/Trace.h"
#include "Axes.h"

namespace kgen::lift {

struct Layout {
  /// Both outermost first.
  Terms strides, shape;

  /// A subscript for each dimension.
  Terms split(const Term &flat, llvm::ArrayRef<Term> facts) const;
};

/// By the tensor's name. One whose subscripts are not known has none.
using Layouts = std::map<std::string, Layout>;

Layouts inferLayouts(llvm::ArrayRef<Access> accesses, Axes &axes);

/// Replaces each `Load`, inner ones first, knowing the conditions around it.
Term mapLoads(const Term &term, const Terms &facts,
              llvm::function_ref<Term(const Term &, const Terms &)> replace);

} // namespace kgen::lift

#endif // KGEN_LIFT_RECOVERY_SHAPES_H
