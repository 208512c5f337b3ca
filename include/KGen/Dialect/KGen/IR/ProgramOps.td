// The host side of a compiled operator, from which the launch plan is read.

#ifndef KGEN_PROGRAM_OPS_TD
#define KGEN_PROGRAM_OPS_TD

include "KGen/Dialect/KGen/IR/KGenDialect.td"

def KGen_AllocOp : KGen_Op<"alloc"> {
  let summary = "Memory that one launch fills";
  let description = [{
    It is an output's memory if the filled tensor reaches a `kgen.output`, and
    workspace otherwise. `sizes` has a value for every dimension.
  }];
  let arguments = (ins Variadic<I64>:$sizes);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "`[` $sizes `]` attr-dict `:` type($result)";
}

def KGen_LaunchOp : KGen_Op<"launch", [AttrSizedOperandSegments,
    RangedTypesMatchWith<"the results are the filled destinations",
                         "destinations", "results", "$_self">]> {
  let summary = "Runs a kernel, which fills the destinations";
  let description = [{
    The kernel takes the arguments and then the destinations, tensors as
    memrefs. Once it is an `llvm.func`, it takes for each tensor a pointer and
    then an i64 for each dynamic dimension and each dynamic stride; for each
    scalar its bits as an integer of the same width, i8 for a bool; and last its
    tensor maps on a GPU, or its block's number and the count of blocks, both
    i32, on the CPU.

    ```mlir
    %y = kgen.launch @scale_0(%x, %eps : tensor<8xf32>, f32)
           into(%memory : tensor<8xf32>)
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<AnyType>:$arguments,
                       Variadic<AnyRankedTensor>:$destinations);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $kernel `(` ($arguments^ `:` type($arguments))? `)`
    `into` `(` $destinations `:` type($destinations) `)` attr-dict
  }];
}

#endif // KGEN_PROGRAM_OPS_TD
