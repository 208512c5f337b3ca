// Tensor cores, and the asynchronous copies and warp roles that feed them.

#ifndef KGEN_DIALECT_TILE_IR_ASYNCOPS_TD
#define KGEN_DIALECT_TILE_IR_ASYNCOPS_TD

include "KGen/Dialect/Tile/IR/TileAttrs.td"
include "KGen/Dialect/Tile/IR/TileTypes.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_MmaOp : Tile_Op<"mma", [AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "Adds a product of two matrices to an accumulator";
  let description = [{
    `lhs` has the accumulator's rows and `rhs` its columns, and the sum is over
    the dimension that they share. Pipelining moves `rhs`, and `lhs` unless it
    is computed from another product, to shared memory. From then on the product
    is asynchronous: only another `mma` or a `mma_wait` may use its result.

    The operands are 16-bit floats of one type, float8 of either kind, 8-bit
    integers of either sign, or float32, of which it reads only tf32's bits.
    Integers add in i32, to which `tile-promote-sums` narrows an i64 sum.
  }];
  let arguments = (ins AnyType:$lhs, AnyType:$rhs,
                       2DTensorOf<[F32, I32, I64]>:$accumulator);
  let results = (outs 2DTensorOf<[F32, I32, I64]>:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `into` $accumulator attr-dict
    `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    StringAttr getRowDim();
    StringAttr getColumnDim();
    StringAttr getSummedDim();
  }];
}

def Tile_MmaWaitOp : Tile_Op<"mma_wait", [RangedTypesMatchWith<
    "the results have the types of the products", "products", "results",
    "$_self">]> {
  let summary = "Waits until only the latest `pending` products are in flight";
  let description = [{
    The finished products pass through it, so that nothing can read them sooner.
  }];
  let arguments = (ins I64Attr:$pending, Variadic<AnyRankedTensor>:$products);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat =
      "`pending` $pending (`of` $products^ `:` type($products))? attr-dict";
}

def Tile_RolesOp : Tile_Op<"roles", [NoRegionArguments, NoTerminator]> {
  let summary = "Runs a producer warpgroup beside the consumer warpgroups";
  let description = [{
    Each region has its own budget of registers a thread. The producer runs on
    `producer_threads`, 1 or a whole warpgroup. The consumers work on one tile
    together, or with `ping_pong` each on its own.

    `synchronous` roles are for GPUs without wgmma and TMA. A product is then
    finished at once, and every thread has the same registers.
  }];
  let arguments = (ins I64Attr:$producer_threads, I64Attr:$producer_registers,
                       I64Attr:$consumers, I64Attr:$consumer_registers,
                       UnitAttr:$ping_pong, UnitAttr:$synchronous);
  let regions = (region SizedRegion<1>:$producer, SizedRegion<1>:$consumer);
  let assemblyFormat = [{
    `producer` `threads` $producer_threads `registers` $producer_registers
    $producer `consumers` $consumers `registers` $consumer_registers
    (`ping_pong` $ping_pong^)? (`synchronous` $synchronous^)? $consumer attr-dict
  }];
}

def Tile_RingOp : Tile_Op<"ring"> {
  let summary = "Allocates a ring, through which the producer feeds consumers";
  let description = [{
    Each role takes the slots in order and keeps its own place. With `multicast`
    a slot is free only when the whole cluster has released it. The slots of a
    `resident` ring are filled once, and consumers take them round after round
    without releasing them.
  }];
  let arguments = (ins UnitAttr:$multicast, UnitAttr:$resident);
  let results = (outs Tile_RingType:$result);
  let assemblyFormat = [{
    (`multicast` $multicast^)? (`resident` $resident^)? attr-dict
    `:` qualified(type($result))
  }];
}

def Tile_AcquireOp : Tile_Op<"acquire", [RangedTypesMatchWith<
    "the results are the slot's matrices", "ring", "matrices",
    "::llvm::cast<RingType>($_self).getMatrices()">]> {
  let summary = "Waits for the next slot: free in the producer, else filled";
  let arguments = (ins Tile_RingType:$ring);
  let results = (outs Variadic<Tile_SharedType>:$matrices);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
}

def Tile_ReleaseOp : Tile_Op<"release"> {
  let summary = "Hands the oldest slot to the other role";
  let description = [{
    It does nothing if the role holds no more than `keep` slots. The consumers
    get the producer's slot when the copies into it have landed.
  }];
  let arguments = (ins Tile_RingType:$ring, I64Attr:$keep);
  let assemblyFormat = "$ring `keep` $keep attr-dict `:` qualified(type($ring))";
}

def Tile_SkipOp : Tile_Op<"skip"> {
  let summary = "Passes over the next slot, which another consumer takes";
  let arguments = (ins Tile_RingType:$ring);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
}

def Tile_ConsumerIdOp : Tile_Op<"consumer_id", [Pure]> {
  let summary = "The number of this consumer warpgroup";
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Tile_PassTurnOp : Tile_Op<"pass_turn"> {
  let summary = "Lets the other of two consumers go on from its `await_turn`";
  let assemblyFormat = "attr-dict";
}

def Tile_AwaitTurnOp : Tile_Op<"await_turn"> {
  let summary = "Waits for the other consumer's `pass_turn`";
  let assemblyFormat = "attr-dict";
}

def Tile_CopyAsyncOp : Tile_Op<"copy_async", [AttrSizedOperandSegments]> {
  let summary = "Fills a shared matrix by TMA, with zeros outside the source";
  let description = [{
    The matrix starts at `origin`. Its inner dimension runs along the source's
    last, and its outer along the source's dimension `outer`. With `multicast`
    each block of the cluster fetches a share, for all of them.

    With a `walk`, the lines are its pixels instead, from the number `pixel` on.
  }];
  let arguments = (ins AnyMemRef:$memory, Variadic<I64>:$origin, I64Attr:$outer,
                       Tile_SharedType:$matrix, UnitAttr:$multicast,
                       Optional<I64>:$pixel,
                       OptionalAttr<Tile_PixelWalkAttr>:$walk);
  let builders = [OpBuilder<(ins "Value":$memory, "ValueRange":$origin,
                                 "uint64_t":$outer, "Value":$matrix,
                                 "bool":$multicast), [{
    build($_builder, $_state, memory, origin, outer, matrix, multicast, Value(),
          PixelWalkAttr());
  }]>];
  let assemblyFormat = [{
    $memory `[` $origin `]` `outer` $outer (`pixel` $pixel^ `of` $walk)?
    `to` $matrix (`multicast` $multicast^)? attr-dict
    `:` type($memory) `->` qualified(type($matrix))
  }];
}

def Tile_GatherAsyncOp : Tile_Op<"gather_async"> {
  let summary = "Fills a shared matrix by cp.async, with zeros outside the source";
  let description = [{
    It reads what a `load` with that `layout` would. Each run of `width` elements
    along a line is contiguous, aligned, and wholly inside or outside the source.
  }];
  let arguments = (ins AnyMemRef:$memory, Variadic<AnyType>:$subscripts,
                       Tile_SharedType:$matrix, Tile_LayoutAttr:$layout,
                       I64Attr:$width);
  let assemblyFormat = [{
    $memory `[` $subscripts `:` type($subscripts) `]` `width` $width `to` $matrix
    `layout` `(` qualified($layout) `)` attr-dict
    `:` type($memory) `->` qualified(type($matrix))
  }];
}

def Tile_LinesOp : Tile_Op<"lines", [Pure]> {
  let summary = "Some lines of a shared matrix of one panel, from `first` on";
  let description = [{
    The swizzle goes by addresses, so wgmma can start at any line.
  }];
  let arguments = (ins Tile_SharedType:$matrix, I64:$first);
  let results = (outs Tile_SharedType:$result);
  let assemblyFormat = [{
    $matrix `from` $first attr-dict
    `:` qualified(type($matrix)) `->` qualified(type($result))
  }];
}

def Tile_StashOp : Tile_Op<"stash"> {
  let summary = "Writes a tile to a shared matrix, from line `first_line` on";
  let arguments = (ins AnyStaticShapeTensor:$value, Tile_SharedType:$matrix,
                       I64:$first_line);
  let assemblyFormat = [{
    $value `to` $matrix `[` $first_line `]` attr-dict
    `:` type($value) `->` qualified(type($matrix))
  }];
}

def Tile_StoreAsyncOp : Tile_Op<"store_async"> {
  let summary = "Stores an accumulator's tile by TMA, clipped to the memory";
  let description = [{
    The tile starts at `origin`. Its dimension `rows` runs along the memory's
    dimension `outer`, and its columns along the last. Each warp stages its own
    rows in shared memory, so warps need not meet. With `ragged`, for memory that
    TMA cannot describe, its lanes then copy each line. With `transposed`, 16-bit
    rows run along the last dimension and the columns along `outer`, and the four
    warps of a warpgroup stage each line together.
  }];
  let arguments = (ins AnyStaticShapeTensor:$value, StrAttr:$rows,
                       AnyMemRef:$memory, Variadic<I64>:$origin, I64Attr:$outer,
                       UnitAttr:$ragged, UnitAttr:$transposed);
  let assemblyFormat = [{
    $value `rows` $rows `to` $memory `[` $origin `]` `outer` $outer
    (`ragged` $ragged^)? (`transposed` $transposed^)?
    attr-dict `:` type($value) `->` type($memory)
  }];
}

def Tile_HandOverOp : Tile_Op<"hand_over"> {
  let summary = "Leaves partial sums in a slot, for another block to finish";
  let arguments = (ins Variadic<AnyStaticShapeTensor>:$sums,
                       AnyMemRef:$partials, AnyMemRef:$flags, I64:$slot);
  let assemblyFormat = [{
    $sums `to` $partials `[` $slot `]` `flags` $flags attr-dict
    `:` type($sums) `->` type($partials) `,` type($flags)
  }];
}

def Tile_TakeOverOp : Tile_Op<"take_over", [RangedTypesMatchWith<
    "the results have the types of the sums", "sums", "results", "$_self">]> {
  let summary = "Waits for a slot's `hand_over`, and adds its partial sums";
  let arguments = (ins Variadic<AnyStaticShapeTensor>:$sums,
                       AnyMemRef:$partials, AnyMemRef:$flags, I64:$slot);
  let results = (outs Variadic<AnyStaticShapeTensor>:$results);
  let assemblyFormat = [{
    $partials `[` $slot `]` `flags` $flags `into` $sums attr-dict
    `:` type($partials) `,` type($flags) `->` type($sums)
  }];
}

def Tile_ExchangeOp : Tile_Op<"exchange"> {
  let summary = "Gives a 16-bit accumulator's elements to other lanes of a warp";
  let description = [{
    Each warp keeps its `rows`. In the result's layout, a thread's consecutive
    elements lie along the columns, or with `transposed` along the rows. They go
    through the buffers that `store_async` stages in.
  }];
  let arguments = (ins AnyStaticShapeTensor:$value, StrAttr:$rows,
                       UnitAttr:$transposed);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = [{
    $value `rows` $rows (`transposed` $transposed^)? attr-dict
    `:` type($value) `->` type($result)
  }];
}

#endif // KGEN_DIALECT_TILE_IR_ASYNCOPS_TD
