// What the threads of a team do together to operands in shared memory.

#ifndef KGEN_DIALECT_TILE_IR_SHARINGOPS_TD
#define KGEN_DIALECT_TILE_IR_SHARINGOPS_TD

include "KGen/Dialect/Tile/IR/TileTypes.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_ShareOp : Tile_Op<"share"> {
  let summary = "Puts tiles where every thread of the block can fetch them";
  let description = [{
    A result has the dimension `dim` first, and then its tile's others. It lasts
    until the op runs again.

    ```mlir
    %shared = tile.share "k" %x : tensor<64x16xf32, #fill> -> memref<16x64xf32>
    ```
  }];
  let arguments = (ins StrAttr:$dim, Variadic<AnyStaticShapeTensor>:$tiles);
  let results = (outs Variadic<AnyStaticShapeMemRef>:$results);
  let assemblyFormat =
      "$dim $tiles attr-dict `:` type($tiles) `->` type($results)";
  let hasVerifier = 1;
}

def Tile_TakeOp : Tile_Op<"take"> {
  let summary = "A slice of a shared tile, in any layout";
  let description = [{
    It starts at `first` along `dim`, and takes the other dimensions whole.

    ```mlir
    %x = tile.take "k" %shared[%first] : memref<16x64xf32>
           -> tensor<64x4xf32, #layout>
    ```
  }];
  let arguments = (ins StrAttr:$dim,
                       Arg<AnyStaticShapeMemRef, "", [MemRead]>:$shared,
                       I64:$first);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = [{
    $dim $shared `[` $first `]` attr-dict `:` type($shared) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_ClearLinesOp : Tile_Op<"clear_lines",
                                [AllTypesMatch<["matrix", "result"]>]> {
  let summary = "Zeroes the lines of a shared matrix that are not `live`";
  let description = [{
    It works in place, and is fast if all are live. Each warp must hold the whole
    of `live`.
  }];
  let arguments = (ins Tile_SharedType:$matrix, 1DTensorOf<[I1]>:$live);
  let results = (outs Tile_SharedType:$result);
  let assemblyFormat = [{
    $matrix `unless` $live attr-dict `:` qualified(type($matrix)) `,` type($live)
  }];
}

#endif // KGEN_DIALECT_TILE_IR_SHARINGOPS_TD
