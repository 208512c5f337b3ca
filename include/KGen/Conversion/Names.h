// What the definition calls a value of a lowered kernel. Like debug
// information, this lives in locations, and never changes what code does.

#ifndef KGEN_CONVERSION_NAMES_H
#define KGEN_CONVERSION_NAMES_H

#include "mlir/IR/Value.h"

namespace mlir::kgen {

/// Names a block argument, or the results of an op. `element` is the type that
/// a pointer points to, or whose bits an integer holds.
void describe(Value value, StringRef name, Type element = {});

struct Description {
  StringRef name;
  Type element;
};

/// What `describe` did not say is empty.
Description getDescription(Value value);

} // namespace mlir::kgen

#endif // KGEN_CONVERSION_NAMES_H
