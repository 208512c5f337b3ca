// The ops on tiles that every target has.

#ifndef KGEN_DIALECT_TILE_IR_TILEOPS_TD
#define KGEN_DIALECT_TILE_IR_TILEOPS_TD

include "KGen/Dialect/Tile/IR/TileDialect.td"
include "mlir/Dialect/Arith/IR/ArithBase.td"
include "mlir/Interfaces/InferIntRangeInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

defvar Tile_InfersRange =
    DeclareOpInterfaceMethods<InferIntRangeInterface, ["inferResultRanges"]>;

def Tile_BlockIdOp : Tile_Op<"block_id", [Pure, Tile_InfersRange]> {
  let summary = "The number of this block, in a grid of `count`";
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive]>:$count);
  let results = (outs I64:$result);
  let assemblyFormat = "`of` $count attr-dict";
}

def Tile_ClusterRankOp : Tile_Op<"cluster_rank", [Pure, Tile_InfersRange]> {
  let summary = "The number of this block, in a cluster of `count`";
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive]>:$count);
  let results = (outs I64:$result);
  let assemblyFormat = "`of` $count attr-dict";
}

def Tile_IotaOp : Tile_Op<"iota", [Pure, Tile_InfersRange]> {
  let summary = "Consecutive integers along one dimension";
  let description = [{
    ```mlir
    %n = tile.iota %origin : i64 -> tensor<64xi64, #kgen.over<n>>
    ```
  }];
  let arguments = (ins AnySignlessInteger:$origin);
  let results = (outs 1DTensorOf<[AnySignlessInteger]>:$result);
  let assemblyFormat = "$origin attr-dict `:` type($origin) `->` type($result)";
}

def Tile_BroadcastOp : Tile_Op<"broadcast", [Pure, Tile_InfersRange]> {
  let summary = "Repeats a value along the dimensions that it lacks";
  let arguments = (ins Tile_Value:$source);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Tile_LoadOp : Tile_Op<"load", [Pure]> {
  let summary = "The elements at any subscripts, or zeros outside the source";
  let description = [{
    Each subscript is broadcast to the result's dimensions. `in_bounds` says
    which of them are proven to need no check. It is pure, since it gives what
    the memory held at the launch. Where a kernel also stores there, the load
    comes first, and no pass may move it past that store.

    ```mlir
    %0 = tile.load %x[%t, %n : i64, tensor<64xi64, #kgen.over<n>>]
           in_bounds [true, false]
           : memref<8x100xf32> -> tensor<64xf32, #kgen.over<n>>
    ```
  }];
  let arguments = (ins AnyMemRef:$memory, Variadic<Tile_Value>:$subscripts,
                       DenseBoolArrayAttr:$in_bounds);
  let results = (outs Tile_Value:$value);
  let assemblyFormat = [{
    $memory `[` ($subscripts^ `:` type($subscripts))? `]` `in_bounds` $in_bounds
    attr-dict `:` type($memory) `->` type($value)
  }];
  let hasVerifier = 1;
}

def Tile_StoreOp : Tile_Op<"store"> {
  let summary = "Stores elements, skipping those outside the destination";
  let description = [{
    Each subscript is broadcast to the value's dimensions. `atomic` means what it
    does on a `kgen.write`.
  }];
  let arguments = (ins Tile_Value:$value, Arg<AnyMemRef, "", [MemWrite]>:$memory,
                       Variadic<Tile_Value>:$subscripts,
                       DenseBoolArrayAttr:$in_bounds,
                       OptionalAttr<AtomicRMWKindAttr>:$atomic);
  let builders = [OpBuilder<(ins "Value":$value, "Value":$memory,
                                 "ValueRange":$subscripts,
                                 "ArrayRef<bool>":$inBounds), [{
    build($_builder, $_state, value, memory, subscripts, inBounds, nullptr);
  }]>];
  let assemblyFormat = [{
    $value `to` $memory `[` ($subscripts^ `:` type($subscripts))? `]`
    `in_bounds` $in_bounds (`atomic` $atomic^)? attr-dict
    `:` type($value) `->` type($memory)
  }];
  let hasVerifier = 1;
}

def Tile_ReduceOp : Tile_Op<"reduce", [Pure, SameVariadicOperandSize,
    SingleBlock, RangedTypesMatchWith<"the results have the types of the inits",
                                      "inits", "results", "$_self">]> {
  let summary = "Merges a tile of states into `inits`, in any order";
  let description = [{
    A state is a tuple, such as a value and its position. The body merges two
    states of scalars, and must be associative and commutative.

    The dimensions that the inits lack are reduced. One that they keep at a
    smaller size is reduced only within each thread, and if they keep every
    dimension whole, the merge is element by element.

    ```mlir
    %sum = tile.reduce %x : tensor<64xf32, #kgen.over<n>> into %zero : f32 {
    ^bb0(%a: f32, %b: f32):
      %0 = arith.addf %a, %b : f32
      tile.yield %0 : f32
    }
    ```
  }];
  let arguments = (ins Variadic<Tile_Value>:$inputs, Variadic<Tile_Value>:$inits);
  let results = (outs Variadic<Tile_Value>:$results);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $inputs `:` type($inputs) `into` $inits `:` type($inits)
    attr-dict-with-keyword $combiner
  }];
  let hasVerifier = 1;
}

def Tile_YieldOp : Tile_Op<"yield", [Pure, Terminator]> {
  let summary = "The merged state";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

#endif // KGEN_DIALECT_TILE_IR_TILEOPS_TD
