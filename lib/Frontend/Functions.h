// The language's named functions, which follow PyTorch's.

#ifndef KGEN_LIB_FRONTEND_FUNCTIONS_H
#define KGEN_LIB_FRONTEND_FUNCTIONS_H

#include "Arithmetic.h"

namespace mlir::kgen::frontend {

struct Function {
  StringLiteral name;
  size_t arity;
  Value (*build)(Arithmetic &, ArrayRef<Value> arguments);
};

ArrayRef<Function> getFunctions();

} // namespace mlir::kgen::frontend

#endif // KGEN_LIB_FRONTEND_FUNCTIONS_H
