// The Transform ops that a schedule is made of. Users store schedules, so these
// ops are a versioned format. Each checks its choices before it changes any IR.

#ifndef KGEN_SCHEDULE_SCHEDULEOPS_TD
#define KGEN_SCHEDULE_SCHEDULEOPS_TD

include "mlir/Dialect/Transform/IR/TransformDialect.td"
include "mlir/Dialect/Transform/IR/TransformTypes.td"
include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Schedule_Op<string mnemonic, dag choices, string format>
    : Op<Transform_Dialect, "kgen." # mnemonic,
         [TransformEachOpTrait, TransformOpInterface,
          DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let arguments = !con((ins Transform_AnyOpType:$kernel), choices);
  let assemblyFormat = "$kernel " # format # " attr-dict";
  let extraClassDeclaration = [{
    DiagnosedSilenceableFailure applyToOne(TransformRewriter &,
                                           kgen::KernelOp kernel,
                                           ApplyToEachResultList &,
                                           TransformState &) {
      return succeeded(applyTo(kernel))
                 ? DiagnosedSilenceableFailure::success()
                 : DiagnosedSilenceableFailure::definiteFailure();
    }
    LogicalResult applyTo(kgen::KernelOp kernel);
  }];
  let extraClassDefinition = [{
    void $cppClass::getEffects(
        SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
      onlyReadsHandle(getKernelMutable(), effects);
      modifiesPayload(effects);
    }
  }];
}

class Schedule_Between<int lowest, int highest>
    : ConfinedAttr<I64Attr, [IntMinValue<lowest>, IntMaxValue<highest>]>;

// An array of pairs of a dimension's name and a number, printed `[m = 4, n = 8]`.
def Schedule_Sizes : ConfinedAttr<ArrayAttr, [AttrConstraint<
    CPred<"::mlir::kgen::isNamedSizes(::llvm::cast<ArrayAttr>($_self))">,
    "that gives sizes from 1 to 2^20 to distinct dimensions">]>;

def Schedule_RepackOp : Schedule_Op<"repack",
    (ins DenseI64ArrayAttr:$inputs, OptionalAttr<DenseI64ArrayAttr>:$order),
    "$inputs (`order` $order^)?"> {
  let summary = "Copies some inputs to a form that TMA can fetch";
  let description = [{
    Comes before `tile`. The `inputs` are numbers of the kernel's arguments. A
    new kernel `NAME_repack_INPUT`, with a sequence of its own, copies them to
    workspace with their dimensions in `order` and their rows padded with zeros.

    ```mlir
    transform.kgen.repack %kernel [0, 1] order [0, 2, 3, 1]
    ```
  }];
}

def Schedule_MergeOp : Schedule_Op<"merge",
    (ins StrArrayAttr:$dims,
         DefaultValuedAttr<Schedule_Between<0, 1024>, "0">:$before,
         DefaultValuedAttr<Schedule_Between<0, 1024>, "0">:$after),
    "$dims (`before` $before^)? (`after` $after^)?"> {
  let summary = "Makes one dimension of several, so that a tile can span them";
  let description = [{
    Comes after any `repack`, and before `split` and `tile`. The `dims`, major
    first, become the digits of a dimension that has their names run together.
    The last of them may first get positions `before` and `after` its own,
    which count for nothing.

    ```mlir
    transform.kgen.merge %kernel ["n", "p", "q"]
    ```
  }];
}

def Schedule_SplitOp : Schedule_Op<"split",
    (ins StrAttr:$dim, Schedule_Between<1, 65536>:$ways,
         DefaultValuedAttr<Schedule_Between<1, 1048576>, "1">:$multiple),
    "$dim `ways` $ways (`multiple` $multiple^)?"> {
  let summary = "Cuts the reductions along a dimension into parallel parts";
  let description = [{
    Comes before `tile`. The dimension shrinks to one part, whose length is
    rounded up to a `multiple`, and a new dimension `part` counts the parts. The
    kernel writes their states to workspace. A new kernel `NAME_merge`, with a
    sequence of its own, merges them in a fixed order and does the rest.

    ```mlir
    transform.kgen.split %kernel "k" ways 4 multiple 64
    ```
  }];
}

def Schedule_TileOp : Schedule_Op<"tile",
    (ins Schedule_Sizes:$sizes, OptionalAttr<StrArrayAttr>:$serial,
         OptionalAttr<Schedule_Sizes>:$align),
    "custom<NamedSizes>($sizes) (`serial` $serial^)? "
    # "(`align` custom<NamedSizes>($align)^)?"> {
  let summary = "Tiles, fuses and pads a kernel";
  let description = [{
    A dimension that is left out gets tiles of 1. Tiles of the outputs become
    work items, except along the `serial` dimensions, which each item walks.
    With `align`, a row's tiles start early enough to start at a multiple of so
    many elements in a tensor of such rows.

    ```mlir
    transform.kgen.tile %kernel [t = 1, n = 4096] serial ["n"]
    ```
  }];
}

def Schedule_DistributeOp : Schedule_Op<"distribute",
    (ins Schedule_Sizes:$threads, Schedule_Sizes:$vectors,
         DefaultValuedAttr<Schedule_Between<1, 8>, "1">:$cluster),
    "`threads` custom<NamedSizes>($threads) "
    # "`vectors` custom<NamedSizes>($vectors) (`cluster` $cluster^)?"> {
  let summary = "Spreads a tile over the threads of a block or a cluster";
  let description = [{
    Neighbouring threads differ along the first dimension in `threads`. Each
    holds runs of as many consecutive elements as `vectors` says. With
    `cluster`, the threads are shared out among that many blocks.

    ```mlir
    transform.kgen.distribute %kernel threads [n = 32, t = 4] vectors [n = 8]
    ```
  }];
}

def Schedule_StageOp : Schedule_Op<"stage",
    (ins StrAttr:$dim, Schedule_Between<2, 1024>:$depth), "$dim `depth` $depth"> {
  let summary = "Passes the operands of ordinary cores through shared memory";
  let description = [{
    Comes after `distribute`. A block loads `depth` elements along the dimension
    at a time, a stage ahead, of each matrix that its threads share.

    ```mlir
    transform.kgen.stage %kernel "k" depth 16
    ```
  }];
}

def Schedule_UseTensorCoresOp : Schedule_Op<"use_tensor_cores",
    (ins StrAttr:$rows, Schedule_Between<1, 3>:$warpgroups,
         OptionalAttr<Schedule_Between<1, 16>>:$stages, UnitAttr:$ping_pong,
         UnitAttr:$direct),
    "`rows` $rows `warpgroups` $warpgroups (`stages` $stages^)? "
    # "(`ping_pong` $ping_pong^)? (`direct` $direct^)?"> {
  let summary = "Runs a kernel's contractions on tensor cores";
  let description = [{
    Takes the place of `distribute`. The warpgroups share out the tile's `rows`,
    or with `ping_pong` two of them take work items in turn. Without `stages`,
    the rings are as deep as shared memory allows, up to 8. With `direct`, the
    warpgroups load the operand that has the rows into their own registers.

    ```mlir
    transform.kgen.use_tensor_cores %kernel rows "m" warpgroups 2 stages 4
    ```
  }];
}

def Schedule_MultiplyInWarpsOp : Schedule_Op<"multiply_in_warps",
    (ins StrAttr:$rows, Schedule_Sizes:$warps, Schedule_Sizes:$vectors,
         DefaultValuedAttr<Schedule_Between<1, 8>, "1">:$cluster,
         UnitAttr:$read_once),
    "`rows` $rows `warps` custom<NamedSizes>($warps) "
    # "`vectors` custom<NamedSizes>($vectors) (`cluster` $cluster^)? "
    # "(`read_once` $read_once^)?"> {
  let summary = "Runs thin contractions on tensor cores, straight from memory";
  let description = [{
    Takes the place of `distribute`. The `warps` share out the tile's `rows` and
    its sum, and their threads load runs as long as `vectors` says. With
    `cluster`, that many blocks share out the warps along the sum. With
    `read_once`, caches do not keep the operand that has the rows.

    ```mlir
    transform.kgen.multiply_in_warps %kernel rows "n" warps [k = 8]
        vectors [k = 8] cluster 2 read_once
    ```
  }];
}

def Schedule_AssignWorkOp : Schedule_Op<"assign_work",
    (ins DefaultValuedAttr<Schedule_Between<0, 1048576>, "0">:$blocks,
         OptionalAttr<StrAttr>:$along,
         DefaultValuedAttr<Schedule_Between<1, 1024>, "1">:$band,
         DefaultValuedAttr<Schedule_Between<1, 8>, "1">:$cluster,
         UnitAttr:$descending),
    "(`blocks` $blocks^)? (`along` $along^)? (`band` $band^)? "
    # "(`cluster` $cluster^)? (`descending` $descending^)?"> {
  let summary = "Says which block takes which work item, and when";
  let description = [{
    The choices are those of `#tile.work`.

    ```mlir
    transform.kgen.assign_work %kernel blocks 132 along "m" band 8 cluster 2
    ```
  }];
}

def Schedule_PromoteOp : Schedule_Op<"promote",
    (ins Schedule_Between<1, 1048576>:$every), "`every` $every"> {
  let summary = "Says how many terms tensor cores add on their own";
  let description = [{
    Comes after `use_tensor_cores`. After at most so many terms, but at least a
    tile of them, their sum is added to a second accumulator and starts from
    zero again. Without this step the stretch is the longest that keeps the
    operands' type within its tolerance, and a longer one is refused.

    ```mlir
    transform.kgen.promote %kernel every 128
    ```
  }];
}

def Schedule_PrecomputeOp : Schedule_Op<"precompute",
    (ins Schedule_Between<0, 1024>:$number), "$number"> {
  let summary = "Stores an operand of a contraction, for TMA to fetch";
  let description = [{
    Comes before `tile`. The kernel's first contraction has the operands 0 and
    1, its next 2 and 3, and so on. A new kernel `NAME_operandN`, with a
    sequence of its own, computes each element once, in the type that tensor
    cores take.

    ```mlir
    transform.kgen.precompute %kernel 0
    ```
  }];
}

def Schedule_SplitFloatsOp : Schedule_Op<"split_floats", (ins), ""> {
  let summary = "Fits float32 contractions to tensor cores, at full accuracy";
  let description = [{
    Comes first. New kernels `NAME_pieces0` and so on, with sequences of their
    own, write each float32 operand as a sum of bfloat16 pieces. A new dimension
    `pair` counts the products of pieces that matter. A long summed dimension
    shrinks to one block, and a new dimension `block` counts those.

    ```mlir
    transform.kgen.split_floats %kernel
    ```
  }];
}

def Schedule_StreamOp : Schedule_Op<"stream", (ins), ""> {
  let summary = "Deals out the steps of the last work items' sums evenly";
  let description = [{
    Comes last. Blocks that share an item pass their partial sums through
    workspace, and the last of them adds those in a fixed order.

    ```mlir
    transform.kgen.stream %kernel
    ```
  }];
}

#endif // KGEN_SCHEDULE_SCHEDULEOPS_TD
