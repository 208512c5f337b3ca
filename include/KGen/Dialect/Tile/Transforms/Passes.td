#ifndef KGEN_DIALECT_TILE_TRANSFORMS_PASSES_TD
#define KGEN_DIALECT_TILE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def DistributeWorkPass : Pass<"tile-distribute-work", "KernelOp"> {
  let summary = "Deals a kernel's work items out to blocks";
  let description = [{
    Obeys `tile.work`, and sets the grid's blocks. The `scf.forall` becomes a
    loop over the block's items, or nothing if each block has just one.

    ```mlir
    scf.forall (%i, %j) in (10, 12) { ... }
    ```
    becomes
    ```mlir
    %block = tile.block_id of 50
    scf.for %round = %c0 to %rounds step %c1 { ... } {tile.items}
    ```
  }];
  let dependentDialects = ["TileDialect"];
}

def TightenLoopsPass : Pass<"tile-tighten-loops", "KernelOp"> {
  let summary = "Skips the tiles that a linear condition rules out";
  let description = [{
    Removes each `kgen.skip_unless`, and narrows its loop's bounds if the
    condition is linear. Under `j <= i`, the loop over `j` ends after the last
    `i` of the tile.
  }];
}

def ProveBoundsPass : Pass<"tile-prove-bounds", "KernelOp"> {
  let summary = "Drops the checks that integer ranges make needless";
  let description = [{
    Sets `in_bounds` on loads and stores, and makes `kgen.floordiv` and
    `kgen.mod` of non-negative numbers unsigned divisions.
  }];
}

def PromoteSumsPass : Pass<"tile-promote-sums", "KernelOp"> {
  let summary = "Lets tensor cores add only for a stretch";
  let description = [{
    Tensor cores add float8 products with few bits, and integers with 32. So
    their sum starts from zero again after as many terms as the types allow, or
    as `tile.promote` says, and ordinary cores add it to the accumulator.

    ```
    for k step 128: sum = mma(x, w, sum)
    ```
    becomes
    ```
    for first step 512:
      for k from first step 128: part = mma(x, w, part)
      sum += part
    ```
  }];
}

def AssignLayoutsPass : Pass<"tile-assign-layouts", "KernelOp"> {
  let summary = "Says which thread holds each element of each tile";
  let description = [{
    Obeys `tile.layout`, and sets the grid's threads. A dimension is spread in
    the same way in every tile that has it, so tiles never need converting; one
    that the schedule leaves out stays in registers.

    ```mlir
    tensor<256xf32, #kgen.over<n>>
    ```
    becomes
    ```mlir
    tensor<256xf32, #tile.layout<n = [thread 32 by 1, reg 8]>>
    ```
  }];
  let dependentDialects = ["TileDialect"];
}

def DeferReductionsPass : Pass<"tile-defer-reductions", "KernelOp"> {
  let summary = "Lets threads, or vector lanes, meet once after a loop";
  let description = [{
    A loop that only merges tiles into a state, which starts as the identity,
    carries a partial state for each thread instead. This changes the order of
    the merges, and so may change bits.
  }];
}

def MultiplyInWarpsPass : Pass<"tile-multiply-in-warps", "KernelOp"> {
  let summary = "Lets each warp load and multiply its own share of a product";
  let description = [{
    Obeys `tile.fragments`. The operands of each `tile.mma` are computed again
    in the layouts of `mma.sync`, and what several of their elements share is
    loaded once. The warps' sums meet after the loops that accumulate them,
    which changes the order of the additions.

    ```mlir
    %1 = scf.for ... { %0 = tile.mma %w, %x into %sum ... }
    ```
    becomes
    ```mlir
    %1 = scf.for ... { %0 = tile.warp_mma %w, %x into %partial ... }
    %2 = tile.add_partials %1 ...
    ```
  }];
}

def StageOperandsPass : Pass<"tile-stage-operands", "KernelOp"> {
  let summary = "Passes the operands of ordinary cores through shared memory";
  let description = [{
    Obeys `tile.stage_dim` and `tile.stage_depth`, and expects layouts. In each
    loop along that dimension, an operand is a matrix that is computed from
    loads and then broadcast, and of which several threads hold copies.

    ```
    for k step 4: sum += f(load a[m,k], load b[k,n])
    ```
    becomes
    ```
    next = load a[m,0:16], load b[0:16,n]
    for first step 16:
      stage = share next;  next = load ...
      for k from first step 4: sum += f(take stage[k - first])
    ```
  }];
  let dependentDialects = ["scf::SCFDialect"];
}

def SpecializeWarpsPass : Pass<"tile-specialize-warps", "KernelOp"> {
  let summary = "Feeds the tensor cores from a producer, through rings";
  let description = [{
    Obeys `tile.tensor_cores`. The kernel's loops are cloned into a producer,
    which fills shared memory with the operands of each `tile.mma`: by TMA if
    the operand is a box of a tensor with aligned strides, and otherwise by
    computing it with masked loads. Boxes of results are stored by TMA too.

    ```mlir
    tile.roles producer ... {
      scf.for ... { tile.acquire; tile.copy_async; tile.release }
    } consumers 2 ... {
      scf.for ... { tile.acquire; tile.mma; tile.mma_wait; tile.release }
    }
    ```
  }];
  let options = [Option<"sharedBytes", "shared-bytes", "int64_t", "232448",
                        "The most shared memory that a block may have">,
                 Option<"synchronous", "synchronous", "bool", "false",
                        "Whether to do without wgmma and TMA">];
}

def OverlapPromotionPass : Pass<"tile-overlap-promotion", "KernelOp"> {
  let summary = "Promotes one block's sum while the next is multiplied";
  let description = [{
    Expects roles, and no dead code. In a loop that adds up products of 8-bit
    operands, the loads of scales move between each product and its wait. If a
    third accumulator fits the registers, two steps are issued together.

    ```
    for b: s = load(b); p = mma(b); wait p; sum += s * p
    ```
    becomes
    ```
    for b step 2: p = mma(b); q = mma(b + 1); s = load(b); t = load(b + 1)
                  wait p; sum += s * p; wait q; sum += t * q
    ```
  }];
}

def SkipMasksPass : Pass<"tile-skip-masks", "KernelOp"> {
  let summary = "Branches around masks in the tiles that they leave whole";
  let description = [{
    A select on linear conditions, over many registers, moves into an `scf.if`
    that tests the tile's corners, and the extremes of any bounds that differ
    from row to row. So only boundary tiles pay for those conditions.
  }];
  let dependentDialects = ["scf::SCFDialect"];
}

def OverlapProductsPass : Pass<"tile-overlap-products", "KernelOp"> {
  let summary = "Runs a chained product under the next iteration's scalar work";
  let description = [{
    Expects roles. In a loop whose last `tile.mma` takes its operand from
    registers and only accumulates, that product is put off by one iteration,
    and the first and last iterations are peeled.
  }];
}

def NarrowIntegersPass : Pass<"tile-narrow-integers", "KernelOp"> {
  let summary = "Does in 32 bits the arithmetic whose values provably fit";
  let description = [{
    ```mlir
    %2 = arith.muli %0, %1 : i64
    ```
    becomes, between truncations and an extension that cancel along a chain,
    ```mlir
    %5 = arith.muli %3, %4 : i32
    ```
  }];
  let dependentDialects = ["TileDialect"];
}

#endif // KGEN_DIALECT_TILE_TRANSFORMS_PASSES_TD
