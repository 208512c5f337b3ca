// What a statement cannot say alone, since its elements depend on each other or
// compete for a place: scatters, recurrences and sorts.

#ifndef KGEN_DIALECT_KGEN_IR_DEPENDENTOPS_TD
#define KGEN_DIALECT_KGEN_IR_DEPENDENTOPS_TD

include "KGen/Dialect/KGen/IR/KGenDialect.td"
include "mlir/Dialect/Arith/IR/ArithBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def KGen_SendOp : KGen_Op<"send", [Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "Says where a scatter puts a statement's element";
  let description = [{
    The statement must yield the result, and be the source of a `kgen.scatter`.
  }];
  let arguments = (ins AnyType:$value, Variadic<I64>:$subscripts);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$value `to` `[` $subscripts `]` attr-dict `:` type($value)";
  let hasVerifier = 1;
}

def KGen_ScatterOp : KGen_Op<"scatter", [Pure,
                                         AllTypesMatch<["base", "result"]>]> {
  let summary = "A tensor, with a statement's elements put where they are sent";
  let description = [{
    Elements that are sent outside the tensor are skipped. With `assign`, any one
    of those that meet in a place wins. With `addf` and `addi` they are all added
    to it, in any order and in at least their own type, and the sum is converted
    once. `mins` keeps the least. `distinct` promises that none meet.

    The result takes the memory of `base`. So `source` may not read that, and
    nothing may use it afterwards. If it is an input, the result must be the
    output of the same name.

    ```mlir
    %terms = kgen.statement "hist" ["t"] in [%T] : tensor<?xi64> {
    ^bb0(%t: i64):
      %0 = kgen.load %bins[%t] : tensor<?xi64>
      %1 = kgen.send %one to [%0] : i64
      kgen.yield %1 : i64
    }
    %new = kgen.scatter addi %terms into %hist : tensor<?xi64>, tensor<256xi32>
    ```
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, AnyRankedTensor:$source,
                       AnyRankedTensor:$base, UnitAttr:$distinct);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $kind (`distinct` $distinct^)? $source `into` $base attr-dict
    `:` type($source) `,` type($base)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    StatementOp getStatement();
    SendOp getSend();
    bool assigns() { return getKind() == arith::AtomicRMWKind::assign; }
  }];
}

def KGen_EarlierOp : KGen_Op<"earlier", [Pure]> {
  let summary = "An element that the statement around it has already given";
  let description = [{
    It makes that statement a recurrence, whose steps are the values of its index
    `step`. The result is zero outside the tensor, and unless the subscript for
    that index is less than `step`. `guarded` means what it does on a `kgen.load`.

    ```mlir
    %h = kgen.statement "h" ["t"] in [%T] : tensor<?xf64> {
    ^bb0(%t: i64):
      %0 = arith.subi %t, %c1 : i64
      %1 = kgen.earlier [%0] before %t : f64
      %2 = math.cos %1 : f64
      kgen.yield %2 : f64
    }
    ```
  }];
  let arguments = (ins Variadic<I64>:$subscripts, I64:$step, UnitAttr:$guarded);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    `[` $subscripts `]` `before` $step attr-dict `:` type($result)
  }];
  let hasVerifier = 1;
}

def KGen_ArgSortOp : KGen_Op<"argsort", [Pure]> {
  let summary = "The positions of each row's keys, in ascending order";
  let description = [{
    Rows run along the last dimension. Equal keys keep their order, the two zeros
    are equal, and NaN comes last. The positions whose `filter` is false are left
    out, and the row of results is filled up with -1.

    ```mlir
    %order = kgen.argsort "ids" %keys : tensor<4x9xf64> -> tensor<4x9xi64>
    ```
  }];
  let arguments = (ins StrAttr:$name,
                       Non0RankedTensorOf<[I32, I64, F32, F64]>:$keys,
                       Optional<RankedTensorOf<[I1]>>:$filter);
  let results = (outs RankedTensorOf<[I64]>:$result);
  let assemblyFormat = [{
    $name $keys `:` type($keys) (`if` $filter^ `:` type($filter))? attr-dict
    `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// A position, a row's padding and a flag must fit in 32 bits.
    static constexpr int64_t kLongestRow = int64_t{1} << 30;
  }];
}

#endif // KGEN_DIALECT_KGEN_IR_DEPENDENTOPS_TD
