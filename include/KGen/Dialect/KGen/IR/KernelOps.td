// A kernel, and what Linalg cannot say inside one. Its tensors carry the names
// of their dimensions, and an operand is broadcast along those that it lacks.

#ifndef KGEN_DIALECT_KGEN_IR_KERNELOPS_TD
#define KGEN_DIALECT_KGEN_IR_KERNELOPS_TD

include "KGen/Dialect/KGen/IR/KGenAttrs.td"
include "mlir/Dialect/Arith/IR/ArithBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def KGen_KernelOp : KGen_Op<"kernel", [IsolatedFromAbove, NoTerminator,
                                       SingleBlock, Symbol]> {
  let summary = "The work of one launch";
  let description = [{
    It keeps its arguments from Linalg down to the tile dialect: memrefs and
    scalars. It either reads or writes each memref, unless
    `kgen-update-in-place` lets it do both. `grid` appears once its work items
    are dealt out.

    ```mlir
    kgen.kernel @copy(%x: memref<8xf32>, %y: memref<8xf32>) {
      %n = kgen.iota : tensor<8xi64, #kgen.over<n>>
      ...
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       OptionalAttr<KGen_GridAttr>:$grid);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let hasCustomAssemblyFormat = 1;
}

def KGen_IotaOp : KGen_Op<"iota", [Pure, AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let summary = "The indices along one dimension";
  let description = [{
    Before tiling, a kernel's iotas declare its dimensions, in order; a dynamic
    one has a `size`, and a `hint` of it for the schedule. After tiling, an iota
    counts `from` its tile's origin, and may run past the dimension's end.

    ```mlir
    %m = kgen.iota size %M hint 1237 : tensor<?xi64, #kgen.over<m>>
    %n = kgen.iota from %origin : tensor<64xi64, #kgen.over<n>>
    ```
  }];
  let arguments = (ins Optional<I64>:$size, OptionalAttr<I64Attr>:$hint,
                       Optional<I64>:$origin);
  let results = (outs 1DTensorOf<[I64]>:$result);
  let assemblyFormat = [{
    (`size` $size^ `hint` $hint)? (`from` $origin^)? attr-dict `:` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    StringAttr getDim();
    /// The static size, or the hint.
    int64_t getExpectedSize();
  }];
}

def KGen_ReadOp : KGen_Op<"read", [Pure]> {
  let summary = "The elements at any subscripts, or zeros outside the source";
  let description = [{
    Windows, reversals and gathers are all reads, so Linalg sees only projected
    permutations. As no subscript can fault, padding needs no copy.

    ```mlir
    %0 = kgen.read %x[%n : tensor<8xi64, #kgen.over<n>>]
           : memref<8xf32> -> tensor<8xf32, #kgen.over<n>>
    ```
  }];
  let arguments = (ins AnyMemRef:$source, Variadic<AnyType>:$subscripts);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $source `[` ($subscripts^ `:` type($subscripts))? `]` attr-dict
    `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
}

def KGen_WriteOp : KGen_Op<"write"> {
  let summary = "Stores elements, skipping those outside the destination";
  let description = [{
    Of several elements with the same subscripts, any one wins. If the write is
    `atomic`, each is combined with what the memory holds instead, exactly once
    and in any order.
  }];
  let arguments = (ins AnyType:$value,
                       Arg<AnyMemRef, "", [MemWrite]>:$destination,
                       Variadic<AnyType>:$subscripts,
                       OptionalAttr<AtomicRMWKindAttr>:$atomic);
  let builders = [OpBuilder<(ins "Value":$value, "Value":$destination,
                                 "ValueRange":$subscripts), [{
    build($_builder, $_state, value, destination, subscripts, nullptr);
  }]>];
  let assemblyFormat = [{
    $value `to` $destination `[` ($subscripts^ `:` type($subscripts))? `]`
    (`atomic` $atomic^)?
    attr-dict `:` type($value) `->` type($destination)
  }];
  let hasVerifier = 1;
}

def KGen_MaskOp : KGen_Op<"mask", [Pure, AttrSizedOperandSegments]> {
  let summary = "Makes the excluded terms of a reduction neutral";
  let description = [{
    Gives `value` where all the conditions hold, and `fill` elsewhere. Tiling
    adds a condition for each iota in `along` that it pads: padding is made
    neutral here, where values are combined, and not where they are loaded.

    ```mlir
    %1 = kgen.mask %0 : tensor<9xf32, #kgen.over<n>>
           along(%n : tensor<9xi64, #kgen.over<n>>) else %lowest : f32
           -> tensor<9xf32, #kgen.over<n>>
    ```
  }];
  let arguments = (ins AnyType:$value, Variadic<AnyType>:$conditions,
                       Variadic<AnyRankedTensor>:$along, AnyType:$fill);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $value `:` type($value) (`if` `(` $conditions^ `:` type($conditions) `)`)?
    (`along` `(` $along^ `:` type($along) `)`)? `else` $fill `:` type($fill)
    attr-dict `->` type($result)
  }];
  let hasVerifier = 1;
}

def KGen_CentreOp : KGen_Op<"centre", [Pure,
                                       AllTypesMatch<["scores", "result"]>]> {
  let summary = "Subtracts a maximum that later sums need not wait for";
  let description = [{
    `maximum` is a `max` reduction of `scores`; where it is minus infinity,
    nothing is subtracted. The op promises that each reduction that its result
    feeds is a sum over the same dimensions, with terms proportional to
    `exp(rate * result)`. Such sums can share the maximum's loop: they use the
    maximum so far, and are rescaled whenever it grows.
  }];
  let arguments = (ins AnyRankedTensor:$scores, AnyRankedTensor:$maximum,
                       F64Attr:$rate);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $scores `by` $maximum `rate` $rate attr-dict
    `:` type($scores) `,` type($maximum)
  }];
}

def KGen_SkipUnlessOp : KGen_Op<"skip_unless", [HasParent<"::mlir::scf::ForOp">]> {
  let summary = "Permits skipping the iterations where a condition never holds";
  let arguments = (ins AnyType:$condition);
  let assemblyFormat = "$condition attr-dict `:` type($condition)";
}

#endif // KGEN_DIALECT_KGEN_IR_KERNELOPS_TD
