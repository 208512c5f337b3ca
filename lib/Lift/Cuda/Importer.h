// From libclang's cursors to the tree of Syntax.h.

#ifndef KGEN_LIFT_CUDA_IMPORTER_H
#define KGEN_LIFT_CUDA_IMPORTER_H

#include "Clang.h"
#include "Syntax.h"

namespace kgen::lift {

/// Imports a kernel's definition, and the functions and globals that it uses.
Unit importKernel(const Clang &clang, CXCursor kernel);

} // namespace kgen::lift

#endif // KGEN_LIFT_CUDA_IMPORTER_H
