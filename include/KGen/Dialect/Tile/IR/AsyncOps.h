#ifndef KGEN_DIALECT_TILE_IR_ASYNCOPS_H
#define KGEN_DIALECT_TILE_IR_ASYNCOPS_H

#include "KGen/Dialect/Tile/IR/TileTypes.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"

#define GET_OP_CLASSES
#include "KGen/Dialect/Tile/IR/AsyncOps.h.inc"

#endif // KGEN_DIALECT_TILE_IR_ASYNCOPS_H
