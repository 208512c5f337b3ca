// Loads and stores of rows, which never touch memory out of range.

#ifndef KGEN_CONVERSION_TILETOVECTOR_ACCESS_H
#define KGEN_CONVERSION_TILETOVECTOR_ACCESS_H

#include "KGen/Conversion/KernelFunction.h"
#include "KGen/Dialect/Tile/Analysis/Progression.h"
#include "mlir/IR/Builders.h"

namespace mlir::kgen::tile {

/// How much each subscript grows from one element of a row to the next.
using Steps = SmallVector<int64_t>;

/// The steps of a `tile.load` or a `tile.store` along `dim`, if its rows there
/// are contiguous in memory.
std::optional<Steps> getContiguousSteps(Operation *access, StringAttr dim,
                                        ProgressionAnalysis &progressions);

/// One element, or one contiguous row.
struct Access {
  const Memory &memory;
  /// Those of the first element, as scalars.
  SmallVector<Value> subscripts;
  ArrayRef<bool> inBounds;
  /// Empty for one element.
  Steps steps;
};

/// Gives zeros for the elements out of range.
Value emitLoad(ImplicitLocOpBuilder &builder, const Access &access, Type type);

/// Skips the elements out of range.
void emitStore(ImplicitLocOpBuilder &builder, const Access &access,
               Value value);

/// Combines one element with memory's, unless it is out of range.
void emitAtomicStore(ImplicitLocOpBuilder &builder, const Access &access,
                     arith::AtomicRMWKind kind, Value element);

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETOVECTOR_ACCESS_H
