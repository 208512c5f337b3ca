// Shrinks the axes of a definition without changing what kind of work it is: a
// division is even only if it was, and a size of two or more stays so.

#ifndef KGEN_DEFINE_SMALLSIZES_H
#define KGEN_DEFINE_SMALLSIZES_H

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace kgen {

/// Whether plain loops take at most `instructions`, and little memory.
bool isCheap(mlir::ModuleOp definition, double instructions);

/// Shrinks until the definition is cheap, or nothing can shrink. Batch axes go
/// first, since a user's function may have the other sizes written into it.
void shrinkForCheck(mlir::ModuleOp definition, double instructions);

/// Shrinks to sizes at which a person can follow the arithmetic.
void shrinkForExample(mlir::ModuleOp definition);

/// As in "M=8 N=16".
std::string describeSizes(mlir::ModuleOp definition);

} // namespace kgen

#endif // KGEN_DEFINE_SMALLSIZES_H
