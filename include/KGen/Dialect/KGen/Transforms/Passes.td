#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_PASSES_TD
#define KGEN_DIALECT_KGEN_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def Specialize : Pass<"kgen-specialize", "ModuleOp"> {
  let summary = "Turns axes into constants, and tensor types static";
  let description = [{
    Takes each `kgen.axis` at its `size`, checks the sizes, folds what has become
    constant, and removes `kgen.derived_axis` and `kgen.same_size`. A `dynamic`
    axis stays, with the arithmetic and the dimensions that depend on it; equal
    expressions of such axes become one value. Statements that no output needs
    go. An affine read that leaves its tensor gets a warning, unless it is
    `guarded`.

    ```mlir
    %M = kgen.axis "M" = 3 dynamic
    %K = kgen.axis "K" = 8
    %x = kgen.input "x" [%M, %K] : tensor<?x?xf16>
    ```
    becomes
    ```mlir
    %c8 = arith.constant 8 : i64
    %M = kgen.axis "M" = 3 dynamic
    %x = kgen.input "x" [%M, %c8] : tensor<?x8xf16>
    ```
  }];
}

def ChoosePrecision : Pass<"kgen-choose-precision", "ModuleOp"> {
  let summary = "Computes floats in f32, unless the definition uses float64";
  let description = [{
    Replaces f64 by f32 throughout an operator that has no float64 tensor, scalar
    or cast. This changes results, within the tolerance of float32. Conversions
    that no longer change anything go.

    ```mlir
    %1 = kgen.convert %0 : f16 to f64
    %2 = math.exp %1 : f64
    %3 = kgen.convert %2 : f64 to f32
    ```
    becomes
    ```mlir
    %1 = kgen.convert %0 : f16 to f32
    %2 = math.exp %1 : f32
    ```
  }];
}

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_PASSES_TD
