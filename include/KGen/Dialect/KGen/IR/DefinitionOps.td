// The ops that say what a definition means. Integers are computed in i64,
// truth values in i1 and floats in f64, until a pass chooses a precision.

#ifndef KGEN_DEFINITION_OPS_TD
#define KGEN_DEFINITION_OPS_TD

include "KGen/Dialect/KGen/IR/KGenDialect.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def KGen_Combiner : I32EnumAttr<"Combiner", "how terms are combined", [
    I32EnumAttrCase<"Sum", 0, "sum">,
    I32EnumAttrCase<"Mean", 1, "mean">,
    I32EnumAttrCase<"Prod", 2, "prod">,
    I32EnumAttrCase<"Max", 3, "max">,
    I32EnumAttrCase<"Min", 4, "min">,
    I32EnumAttrCase<"ArgMax", 5, "argmax">,
    I32EnumAttrCase<"ArgMin", 6, "argmin">,
    I32EnumAttrCase<"Any", 7, "any">,
    I32EnumAttrCase<"All", 8, "all">,
    I32EnumAttrCase<"LogSumExp", 9, "logsumexp">]> {
  let cppNamespace = "::mlir::kgen";
}

// An op whose result is printed under the name that the user gave it.
class KGen_NamedOp<string mnemonic, list<Trait> traits = [],
                   list<string> asmMethods = []>
    : KGen_Op<mnemonic, traits # [
          DeclareOpInterfaceMethods<OpAsmOpInterface,
                                    ["getAsmResultNames"] # asmMethods>]> {
  let extraClassDefinition = [{
    void $cppClass::getAsmResultNames(OpAsmSetValueNameFn setName) {
      setName(getResult(), getName());
    }
  }];
}

def KGen_OperatorOp : KGen_Op<"operator", [IsolatedFromAbove, NoRegionArguments,
                                           NoTerminator, SingleBlock]> {
  let summary = "One definition";
  let description = [{
    Its `kgen.input` and `kgen.scalar` ops are the arguments, in order, and its
    `kgen.output` ops the results. Between them stand statements or, once
    kernels are formed, launches. `float64` says that the definition casts to
    that type, which its body cannot show while all floats are f64.
  }];
  let arguments = (ins StrAttr:$name, UnitAttr:$float64);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$name attr-dict-with-keyword $bodyRegion";
  let hasRegionVerifier = 1;
}

def KGen_AxisOp : KGen_NamedOp<"axis"> {
  let summary = "A named size";
  let description = [{
    `size` is the default. Specialisation turns the axis into a constant unless
    it is `dynamic`; then `size` is only a hint for the schedule.

    ```mlir
    %M = kgen.axis "M" = 1237 dynamic
    ```
  }];
  let arguments = (ins StrAttr:$name, I64Attr:$size, UnitAttr:$dynamic);
  let results = (outs I64:$result);
  let assemblyFormat = "$name `=` $size (`dynamic` $dynamic^)? attr-dict";
}

def KGen_DerivedAxisOp : KGen_NamedOp<"derived_axis"> {
  let summary = "Names a size that follows from other axes";
  let description = [{
    Sizes are made of axes, constants, `arith.addi`, `subi`, `muli`, `minsi` and
    `maxsi`, `kgen.floordiv` and `kgen.mod`. In a size, overflow and a zero
    divisor are errors. Specialisation removes this op.

    ```mlir
    %0 = kgen.floordiv %K, %c2 : i64
    %P = kgen.derived_axis "P" = %0
    ```
  }];
  let arguments = (ins StrAttr:$name, I64:$size);
  let results = (outs I64:$result);
  let assemblyFormat = "$name `=` $size attr-dict";
}

def KGen_SameSizeOp : KGen_Op<"same_size"> {
  let summary = "Demands that two sizes agree";
  let description = [{
    `subject` starts the error that a difference causes. Specialisation checks
    this op and removes it.

    ```mlir
    kgen.same_size %S, %L, "index 'j' subscripts 'k' and 'v'"
    ```
  }];
  let arguments = (ins I64:$lhs, I64:$rhs, StrAttr:$subject);
  let assemblyFormat = "$lhs `,` $rhs `,` $subject attr-dict";
}

def KGen_InputOp : KGen_NamedOp<"input"> {
  let summary = "A tensor argument, dense and row-major unless it has a view";
  let description = [{
    `sizes` has a value for every dimension, static in the type or not.

    ```mlir
    %x = kgen.input "x" [%M, %K] : tensor<?x?xf16>
    ```
  }];
  let arguments = (ins StrAttr:$name, Variadic<I64>:$sizes);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$name `[` $sizes `]` attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def KGen_ScalarOp : KGen_NamedOp<"scalar"> {
  let summary = "An argument passed by value";
  let arguments = (ins StrAttr:$name);
  let results = (outs AnyTypeOf<[AnyInteger, AnyFloat]>:$result);
  let assemblyFormat = "$name attr-dict `:` type($result)";
}

def KGen_OutputOp : KGen_Op<"output"> {
  let summary = "Makes a tensor a result of the operator";
  let arguments = (ins StrAttr:$name, AnyRankedTensor:$value);
  let assemblyFormat = "$name `=` $value attr-dict `:` type($value)";
}

def KGen_StatementOp
    : KGen_NamedOp<"statement", [Pure, SingleBlock],
                   ["getAsmBlockArgumentNames"]> {
  let summary = "A tensor, given element by element";
  let description = [{
    The body has an i64 argument for each index, and yields the element.

    ```mlir
    %y = kgen.statement "y" ["n"] in [%N] : tensor<?xf16> {
    ^bb0(%n: i64):
      %0 = kgen.load %x[%n] : tensor<?xf16>
      kgen.yield %0 : f16
    }
    ```
  }];
  let arguments = (ins StrAttr:$name, StrArrayAttr:$indices,
                       Variadic<I64>:$sizes);
  let results = (outs AnyRankedTensor:$result);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    $name $indices `in` `[` $sizes `]` attr-dict `:` type($result) $bodyRegion
  }];
  let hasRegionVerifier = 1;
}

def KGen_ReduceOp : KGen_Op<"reduce", [Pure, SingleBlock,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "Combines the terms that its body yields, in any order";
  let description = [{
    The body has an i64 argument for each index. A term whose filter is false
    has no effect, even if it is NaN. NaN wins in `max`, `min`, `argmax` and
    `argmin`, and ties go to the first position, counted row-major over all the
    indices. With no terms the result is the identity: NaN for `mean`, -1 for a
    position. `any` and `all` take i1, `mean` and `logsumexp` floats, and the
    others floats or i64.

    ```mlir
    %s = kgen.reduce sum ["j"] in [%N] : f64 {
    ^bb0(%j: i64):
      %0 = kgen.load %x[%j] : tensor<?xf64>
      %1 = arith.cmpi sle, %j, %n : i64
      kgen.yield %0 if %1 : f64
    }
    ```
  }];
  let arguments = (ins KGen_Combiner:$combiner, StrArrayAttr:$indices,
                       Variadic<I64>:$sizes);
  let results = (outs AnyTypeOf<[I1, I64, F32, F64]>:$result);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    $combiner $indices `in` `[` $sizes `]` attr-dict `:` type($result)
    $bodyRegion
  }];
  let hasRegionVerifier = 1;
}

def KGen_YieldOp : KGen_Op<"yield", [Pure, Terminator,
                                     ParentOneOf<["StatementOp", "ReduceOp"]>]> {
  let summary = "The element of a statement, or a reduction's term and filter";
  let arguments = (ins AnyType:$value, Optional<I1>:$filter);
  let assemblyFormat = "$value (`if` $filter^)? attr-dict `:` type($value)";
}

def KGen_LoadOp : KGen_Op<"load", [Pure,
    TypesMatchWith<"the result is an element of the source", "source", "result",
                   "::llvm::cast<ShapedType>($_self).getElementType()">]> {
  let summary = "An element of a tensor, or zero outside it";
  let description = [{
    Negative subscripts do not wrap, and a read out of range touches no memory.
    A `pad` with another value is a select around the load. `guarded` says that
    a `pad` or a condition stands around the read, and only silences a warning.
  }];
  let arguments = (ins AnyRankedTensor:$source, Variadic<I64>:$subscripts,
                       UnitAttr:$guarded);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$source `[` $subscripts `]` attr-dict `:` type($source)";
  let hasVerifier = 1;
}

#endif // KGEN_DEFINITION_OPS_TD
