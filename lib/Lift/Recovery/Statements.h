// Writes solved outputs as a person would: borders as `pad`, a row's statistics
// as statements of their own, and indices by the kernel's own names.

#ifndef KGEN_LIFT_RECOVERY_STATEMENTS_H
#define KGEN_LIFT_RECOVERY_STATEMENTS_H

#include "Outputs.h"

namespace kgen::lift {

/// `reserved` are the names of the axes and of the parameters.
std::vector<std::string> writeStatements(const Outputs &outputs,
                                         const Layouts &layouts,
                                         const Kernel &kernel,
                                         std::set<std::string> reserved);

} // namespace kgen::lift

#endif // KGEN_LIFT_RECOVERY_STATEMENTS_H
