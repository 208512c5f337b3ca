#ifndef KGEN_DIALECT_TILE_TRANSFORMS_PASSES_H
#define KGEN_DIALECT_TILE_TRANSFORMS_PASSES_H

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "KGen/Dialect/Tile/IR/TileDialect.h"
#include "mlir/Pass/Pass.h"

namespace mlir::kgen::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "KGen/Dialect/Tile/Transforms/Passes.h.inc"

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_TRANSFORMS_PASSES_H
