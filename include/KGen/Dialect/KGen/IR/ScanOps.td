// The running reduction, on a kernel's tensors and on tiles alike.

#ifndef KGEN_DIALECT_KGEN_IR_SCANOPS_TD
#define KGEN_DIALECT_KGEN_IR_SCANOPS_TD

include "KGen/Dialect/KGen/IR/KGenDialect.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def KGen_ScanOp : KGen_Op<"scan", [Pure, SameVariadicOperandSize,
    SameVariadicResultSize, SingleBlock,
    RangedTypesMatchWith<"the prefixes have the types of the inputs", "inputs",
                         "prefixes", "$_self">,
    RangedTypesMatchWith<"the totals have the types of the inits", "inits",
                         "totals", "$_self">]> {
  let summary = "Merges each state with those before it along one dimension";
  let description = [{
    A state is a tuple. The body merges two states of scalars, the earlier one
    first. Prefix `n` merges the init with the inputs up to `n`, or from `n` on
    if `reverse`; `exclusive` leaves out input `n`. The total merges the init
    with all the inputs, and so is the next tile's init.

    The body must be associative, unless the scan is `serial`. Then it is only
    ever given a prefix and the next input.

    The inits lack `dim`. So do the inputs, if they are tiles of 1 along it.

    ```mlir
    %prefix, %total = kgen.scan "n" reverse
        %x : tensor<64xf32, #kgen.over<n>> from %zero : f32 {
    ^bb0(%a: f32, %b: f32):
      %0 = arith.addf %a, %b : f32
      kgen.merged %0 : f32
    }
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$inputs, Variadic<AnyType>:$inits,
                       StrAttr:$dim, UnitAttr:$reverse, UnitAttr:$exclusive,
                       UnitAttr:$serial);
  let results = (outs Variadic<AnyType>:$prefixes, Variadic<AnyType>:$totals);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $dim (`reverse` $reverse^)? (`exclusive` $exclusive^)?
    (`serial` $serial^)?
    $inputs `:` type($inputs) `from` $inits `:` type($inits)
    attr-dict-with-keyword $combiner
  }];
  let hasVerifier = 1;
}

def KGen_MergedOp : KGen_Op<"merged", [Pure, Terminator, HasParent<"ScanOp">]> {
  let summary = "The merge of a scan's two states";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

#endif // KGEN_DIALECT_KGEN_IR_SCANOPS_TD
