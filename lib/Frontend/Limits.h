// What a definition may not exceed. The limits bound the time and the depth of
// recursion of every later stage, and docs/language.md lists them.

#ifndef KGEN_LIB_FRONTEND_LIMITS_H
#define KGEN_LIB_FRONTEND_LIMITS_H

#include <cstddef>

namespace mlir::kgen::frontend {

constexpr size_t kMaxFileBytes = 1 << 20;
/// Of brackets, in JSON, in MLIR and in an expression.
constexpr size_t kMaxNesting = 64;
/// Of an expression's tree, in which `a + b + c` is three deep.
constexpr size_t kMaxExpressionDepth = 256;
/// Numbers, names and operations in the whole definition.
constexpr size_t kMaxTerms = 8192;
/// Of one size, with its derived axes written out.
constexpr size_t kMaxSizeTerms = 256;
/// Of a name or a number.
constexpr size_t kMaxTokenLength = 128;
constexpr size_t kMaxStatements = 256;
/// Of axes, of inputs and of outputs, each.
constexpr size_t kMaxDeclarations = 128;
constexpr size_t kMaxRank = 8;
/// Of a statement and the reductions around one term.
constexpr size_t kMaxIndices = 16;

} // namespace mlir::kgen::frontend

#endif // KGEN_LIB_FRONTEND_LIMITS_H
