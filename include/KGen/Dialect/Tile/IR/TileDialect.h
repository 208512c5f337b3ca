#ifndef KGEN_DIALECT_TILE_IR_TILEDIALECT_H
#define KGEN_DIALECT_TILE_IR_TILEDIALECT_H

#include "KGen/Dialect/KGen/IR/KGenDialect.h"

#include "KGen/Dialect/Tile/IR/TileDialect.h.inc"

#endif // KGEN_DIALECT_TILE_IR_TILEDIALECT_H
