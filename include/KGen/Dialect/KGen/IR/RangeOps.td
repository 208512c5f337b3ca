// The size of a range that only the data can tell.

#ifndef KGEN_DIALECT_KGEN_IR_RANGEOPS_TD
#define KGEN_DIALECT_KGEN_IR_RANGEOPS_TD

include "KGen/Dialect/KGen/IR/KGenDialect.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def KGen_OpenSizeOp : KGen_Op<"open_size", [Pure]> {
  let summary = "A size that no loop reaches";
  let description = [{
    It is 2^44. A reduction's index that has it must be bounded in the filter,
    as `index < length`, and each lowering ends the loop there. Estimates of
    cost take it for `hint`.

    ```mlir
    %far = kgen.open_size hint %N
    ```
  }];
  let arguments = (ins I64:$hint);
  let results = (outs I64:$result);
  let assemblyFormat = "`hint` $hint attr-dict";
}

#endif // KGEN_DIALECT_KGEN_IR_RANGEOPS_TD
