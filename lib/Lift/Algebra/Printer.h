// Terms in the syntax of definitions, with no more brackets than they need.

#ifndef KGEN_LIFT_ALGEBRA_PRINTER_H
#define KGEN_LIFT_ALGEBRA_PRINTER_H

#include "Term.h"

namespace kgen::lift {

/// The text of a term with these parts.
std::string print(const Term::Parts &parts);

} // namespace kgen::lift

#endif // KGEN_LIFT_ALGEBRA_PRINTER_H
