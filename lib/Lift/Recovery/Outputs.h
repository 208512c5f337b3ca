// Turns "this thread writes that element" round, into "this element is".

#ifndef KGEN_LIFT_RECOVERY_OUTPUTS_H
#define KGEN_LIFT_RECOVERY_OUTPUTS_H

#include "Domain.h"
#include "Shapes.h"

namespace kgen::lift {

struct Statement {
  std::string target;
  Terms indices;
  Term value;
};

struct Outputs {
  /// Where no thread writes, a value reads its own target.
  std::vector<Statement> statements;
  /// As in `Piece`.
  std::map<std::string, std::string> names;
};

llvm::Expected<Outputs> solveOutputs(llvm::ArrayRef<Piece> pieces,
                                     const Layouts &layouts, Axes &axes);

} // namespace kgen::lift

#endif // KGEN_LIFT_RECOVERY_OUTPUTS_H
