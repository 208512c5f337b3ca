// The scalar operations of the language that `arith` and `math` lack. Like
// theirs, they apply element by element to vectors and tensors too.

#ifndef KGEN_SCALAR_OPS_TD
#define KGEN_SCALAR_OPS_TD

include "KGen/Dialect/KGen/IR/KGenDialect.td"
include "mlir/Interfaces/InferIntRangeInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class KGen_ElementwiseOp<string mnemonic, list<Trait> traits = []>
    : KGen_Op<mnemonic, traits # ElementwiseMappable.traits # [Pure,
        DeclareOpInterfaceMethods<InferIntRangeInterface,
                                  ["inferResultRangesFromOptional"]>]> {
  let hasFolder = 1;
}

def KGen_ConvertOp : KGen_ElementwiseOp<"convert"> {
  let summary = "Converts between any two element types";
  let description = [{
    Floats round to nearest even, and float8 saturates. Integers wrap, and are
    signed unless they are ui8 or i1. A float becomes an integer by truncating
    and saturating, NaN giving 0. Anything but zero becomes true. Converting to
    tf32 permits that precision, and does not demand it.

    ```mlir
    %1 = kgen.convert %0 : f64 to bf16
    ```
  }];
  let arguments = (ins AnyType:$value);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$value attr-dict `:` type($value) `to` type($result)";
  let hasVerifier = 1;
}

class KGen_DivisionOp<string mnemonic>
    : KGen_ElementwiseOp<mnemonic, [SameOperandsAndResultType]> {
  let arguments = (ins SignlessIntegerLike:$lhs, SignlessIntegerLike:$rhs);
  let results = (outs SignlessIntegerLike:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($result)";
}

def KGen_FloorDivOp : KGen_DivisionOp<"floordiv"> {
  let summary = "Python's `//`, but 0 for a zero divisor, and wrapping";
}

def KGen_ModOp : KGen_DivisionOp<"mod"> {
  let summary = "Python's `%`, but 0 for a zero divisor";
}

#endif // KGEN_SCALAR_OPS_TD
