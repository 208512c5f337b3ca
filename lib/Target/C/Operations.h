// The expression for each op that has no regions, given those of its operands.

#ifndef KGEN_TARGET_C_OPERATIONS_H
#define KGEN_TARGET_C_OPERATIONS_H

#include "Expression.h"
#include "KGen/Dialect/Tile/Analysis/Ranges.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::kgen::c {

/// For ops on numbers. Gives nothing for any other, or if C cannot say it.
std::optional<Expression> spellArithmetic(Operation *op,
                                          ArrayRef<Expression> operands,
                                          Speller &speller,
                                          const tile::RangeAnalysis &ranges);

/// Likewise for addresses, accesses, calls and what concerns a GPU's threads.
std::optional<Expression>
spellAccess(Operation *op, ArrayRef<Expression> operands, Speller &speller);

/// The type that a parameter has in C, as an expression without text.
Expression getParameter(LLVM::LLVMFuncOp function, unsigned index);

/// The type of an array's elements, or that of a lone variable.
Type getTarget(LLVM::GlobalOp global);

} // namespace mlir::kgen::c

#endif // KGEN_TARGET_C_OPERATIONS_H
