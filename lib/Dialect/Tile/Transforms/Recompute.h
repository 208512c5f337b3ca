// Cheap values are not moved between layouts or warps, but computed again.

#ifndef KGEN_DIALECT_TILE_TRANSFORMS_RECOMPUTE_H
#define KGEN_DIALECT_TILE_TRANSFORMS_RECOMPUTE_H

#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::kgen::tile {

/// The ops that `value` is computed by, itself included, if they are all
/// iotas, loads, broadcasts and arithmetic on loop indices and arguments, or
/// loops that do the like on scalars.
std::optional<SetVector<Operation *>> getCheapSlice(Value value);

/// Clones cheap slices into another layout.
class Recomputer {
public:
  /// A dimension that `layout` lacks shrinks to its first element, so an empty
  /// layout gives a tile's origin. `known` holds the values to reuse.
  Recomputer(ImplicitLocOpBuilder &builder, LayoutAttr layout, IRMapping known)
      : builder(builder), layout(layout), known(std::move(known)) {}

  /// Starts the tiles `offset` elements further along `dim`.
  void shift(StringAttr dim, Value offset) { offsets[dim] = offset; }

  Value get(Value value);

private:
  Value clone(Operation *op);

  ImplicitLocOpBuilder &builder;
  LayoutAttr layout;
  IRMapping known;
  DenseMap<StringAttr, Value> offsets;
};

/// The greatest or least element of a cheap tile, among those where `guards`
/// hold. It is a loop over scalars, so that a producer can run it too.
Value findExtreme(ImplicitLocOpBuilder &builder, Value tile,
                  ArrayRef<Value> guards, bool isMaximum);

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_TRANSFORMS_RECOMPUTE_H
