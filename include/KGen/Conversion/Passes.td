#ifndef KGEN_CONVERSION_PASSES_TD
#define KGEN_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertTileToVectorPass : Pass<"convert-tile-to-vector", "ModuleOp"> {
  let summary = "Lowers kernels of the tile dialect for the CPU";
  let description = [{
    Each `kgen.kernel` needs a grid, and becomes an `llvm.func`. A tile of at
    most 4096 elements is unrolled into vectors, along the dimension on which
    most of the kernel's accesses are contiguous. A contiguous row is one load
    or store, masked only where it crosses an edge; any other goes element by
    element. Offsets have 64 bits.

    ```mlir
    %0 = tile.load %x[%m, %n : ...] in_bounds [true, true]
           : memref<64x64xi32> -> tensor<2x8xi32, #kgen.over<m, n>>
    // becomes
    %0 = llvm.load %first_row : !llvm.ptr -> vector<8xi32>
    %1 = llvm.load %second_row : !llvm.ptr -> vector<8xi32>
    ```
  }];
  let dependentDialects = ["arith::ArithDialect", "LLVM::LLVMDialect",
                           "scf::SCFDialect", "vector::VectorDialect"];
}

//===----------------------------------------------------------------------===//
// From a lowered module to the LLVM dialect, in the order in which they run
//===----------------------------------------------------------------------===//

def GpuOption : Option<"gpu", "gpu", "bool", "false",
                       "Whether the kernels run on a GPU">;

def ApproximateMathPass : Pass<"kgen-approximate-math", "ModuleOp"> {
  let summary = "Replaces float32 functions and divisions by faster code";
  let description = [{
    This changes bits, by about 1e-6 relative, or a little more for `exp` of a
    large argument on a GPU. Infinities and NaN stay right, and named functions
    may flush subnormals. Products and sums become free to contract. Float64 is
    left alone, so a reference stays precise.

    On the CPU, the exponentials, logarithms, `tanh` and `erf` become
    polynomials that vectorise. On a GPU, the exponentials, roots, `tanh`, `erf`
    and divisions use the special function unit. A quotient that is about to be
    rounded to an integer stays exact.

    ```mlir
    %y = math.exp %x : f32
    // becomes, on a GPU,
    %0 = arith.mulf %x, %log2e : f32
    %y = llvm.call_intrinsic "llvm.nvvm.ex2.approx.ftz"(%0) : (f32) -> f32
    ```
  }];
  let options = [GpuOption];
  let dependentDialects = ["arith::ArithDialect", "LLVM::LLVMDialect",
                           "math::MathDialect", "vector::VectorDialect"];
}

def CallMathLibraryPass : Pass<"kgen-call-math-library", "ModuleOp"> {
  let summary = "Calls libm or libdevice for functions that have no instruction";
  let description = [{
    A vector takes one call for each element.

    ```mlir
    %y = math.sin %x : f32
    // becomes, on a GPU,
    %y = llvm.call @__nv_sinf(%x) : (f32) -> f32
    ```
  }];
  let options = [GpuOption];
  let dependentDialects = ["arith::ArithDialect", "LLVM::LLVMDialect",
                           "math::MathDialect", "vector::VectorDialect"];
}

def ExpandScalarsPass : Pass<"kgen-expand-scalars", "ModuleOp"> {
  let summary = "Expands conversions, and integer divisions and powers";
  let description = [{
    The result is exact, on scalars and on vectors: every conversion rounds
    once. Values of ui8 and float8 are worked on as i8, and those of tf32 as
    f32, through unrealized casts.

    ```mlir
    %q = kgen.floordiv %a, %c8 : i64
    // becomes
    %q = arith.shrsi %a, %c3 : i64
    ```
  }];
  let options = [GpuOption];
  let dependentDialects = ["arith::ArithDialect", "LLVM::LLVMDialect",
                           "math::MathDialect", "scf::SCFDialect",
                           "vector::VectorDialect"];
}

def ConvertKernelsToLLVMPass : Pass<"convert-kernels-to-llvm", "ModuleOp"> {
  let summary = "Leaves only kernels, in the LLVM and NVVM dialects";
  let description = [{
    Converts `scf`, `arith`, `math` and one-dimensional `vector` ops. It erases
    the `kgen.operator`, so the launch plan has to be read first.

    ```mlir
    %s = arith.addf %a, %b : f32
    // becomes
    %s = llvm.fadd %a, %b : f32
    ```
  }];
  let dependentDialects = ["cf::ControlFlowDialect", "LLVM::LLVMDialect",
                           "NVVM::NVVMDialect", "ub::UBDialect"];
}

def ConvertKGenToLoops : Pass<"convert-kgen-to-loops", "ModuleOp"> {
  let summary = "Makes each statement a kernel of plain loops";
  let description = [{
    The road of the reference and the naive baseline, which shares no fusion,
    tiling or padding with the scheduled one. Expects static sizes, and gives a
    lowered module. A GPU has a thread for each element; a CPU block takes a run
    of elements. Reductions take their terms in order.

    ```mlir
    %y = kgen.statement "y" ["m"] in [%M] : tensor<8xf64> {
      %s = kgen.reduce sum ["k"] in [%K] : f64 { ... }
    ```
    becomes
    ```mlir
    llvm.func @plain_0(%x: !llvm.ptr, %y: !llvm.ptr, %block: i32, %count: i32) {
      scf.for %m = %first to %last step %c1 {
        %s = scf.for %k = %c0 to %K step %c1 iter_args(%sum = %zero) { ... }
    ...
    %y = kgen.launch @plain_0(%x : tensor<8x4xf64>) into(%0 : tensor<8xf64>)
    ```
  }];
  let options = [Option<"gpu", "gpu", "bool", "false", "Make GPU kernels">];
  let dependentDialects = ["LLVM::LLVMDialect", "NVVM::NVVMDialect",
                           "scf::SCFDialect"];
}

#endif // KGEN_CONVERSION_PASSES_TD
