// Products whose operands are computed in registers.

#ifndef KGEN_DIALECT_TILE_IR_OPERANDOPS_TD
#define KGEN_DIALECT_TILE_IR_OPERANDOPS_TD

include "KGen/Dialect/Tile/IR/TileTypes.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_WarpMmaOp
    : Tile_Op<"warp_mma", [AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "Adds a product of 16-bit tiles to each warp's own accumulator";
  let description = [{
    All three are in registers, laid out as `mma.sync` takes them. The
    accumulator keeps the `summed` dimension if warps share it out, with one
    position for each.
  }];
  let arguments = (ins 2DTensorOf<[F16, BF16]>:$lhs, 2DTensorOf<[F16, BF16]>:$rhs,
                       StaticShapeTensorOf<[F32]>:$accumulator, StrAttr:$rows,
                       StrAttr:$columns, StrAttr:$summed);
  let results = (outs StaticShapeTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `into` $accumulator
    `rows` $rows `columns` $columns `summed` $summed attr-dict
    `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
}

def Tile_AddPartialsOp : Tile_Op<"add_partials"> {
  let summary = "Adds the warps' accumulators, and spreads the sum afresh";
  let description = [{
    It sums over the dimension that the result lacks, if there is one, in a
    fixed order. Unlike a `tile.reduce` it goes through shared memory to any
    layout, so that no two threads need add up the same element.
  }];
  let arguments = (ins StaticShapeTensorOf<[F32]>:$partials);
  let results = (outs 2DTensorOf<[F32]>:$result);
  let assemblyFormat =
      "$partials attr-dict `:` type($partials) `->` type($result)";
}

def Tile_RepeatOp : Tile_Op<"repeat", [Pure]> {
  let summary = "Repeats each element until the tile has the result's size";
  let description = [{
    The source's layout is the result's without its lowest digits, so no element
    changes threads. This gives 64 weights the bytes that they are packed in:

    ```mlir
    %1 = tile.repeat %0
           : tensor<32xi8, #tile.layout<k = [thread 4 by 1, reg 8]>>
          -> tensor<64xi8, #tile.layout<k = [thread 4 by 1, reg 16]>>
    ```
  }];
  let arguments = (ins Tile_Value:$source);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
}

def Tile_FetchOp : Tile_Op<"fetch"> {
  let summary = "Reads a shared matrix into registers";
  let arguments = (ins Tile_SharedType:$matrix);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat =
      "$matrix attr-dict `:` qualified(type($matrix)) `->` type($result)";
}

def Tile_PrefetchOp : Tile_Op<"prefetch"> {
  let summary = "Asks the L2 cache for what a `tile.load` would give";
  let description = [{
    It changes no result, so it may run before earlier kernels have finished.
  }];
  let arguments = (ins AnyStaticShapeMemRef:$memory,
                       Variadic<Tile_Value>:$subscripts,
                       TypeAttrOf<AnyStaticShapeTensor>:$tile);
  let assemblyFormat = [{
    $memory `[` $subscripts `:` type($subscripts) `]` `as` $tile attr-dict
    `:` type($memory)
  }];
}

#endif // KGEN_DIALECT_TILE_IR_OPERANDOPS_TD
