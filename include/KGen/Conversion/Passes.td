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
  let summary = "Expands conversions, random numbers, integer divisions and powers";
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
    tiling or padding with the scheduled one. That one comes here only for the
    recurrences that no scan can carry. Expands scatters and sorts without
    shortcuts, and gives a lowered module. A GPU has a thread for each element; a
    CPU block takes a run of elements. Reductions take their terms in order. So
    does a recurrence its steps, and elements that read each other share a block.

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

def ConvertKGenToLinalgPass : Pass<"convert-kgen-to-linalg", "ModuleOp"> {
  let summary = "Replaces statements by launches of kernels in Linalg";
  let description = [{
    Expects formed kernels. Each scalar op becomes a `linalg.generic` over the
    dimensions that it varies along, each load a `kgen.read`, and each reduction
    a `kgen.mask` and a generic that merges states. Indices that walk the same
    memory become one dimension.

    ```mlir
    %t = kgen.iota : tensor<8xi64, #kgen.over<t>>
    %n = kgen.iota : tensor<99xi64, #kgen.over<n>>
    %0 = kgen.read %x[%t, %n ...]
    %1 = kgen.mask %0 ... along(%n ...) else %zero
    %2 = linalg.generic {iterator_types = ["parallel", "reduction"]} ins(%1 ...)
    kgen.write %2 to %y[%t ...]
    ```
  }];
  let dependentDialects = ["linalg::LinalgDialect", "tensor::TensorDialect"];
}

def ConvertLinalgToTilePass : Pass<"convert-linalg-to-tile", "ModuleOp"> {
  let summary = "Turns tiled Linalg into the tile dialect";
  let description = [{
    Generics become arithmetic on tiles and `tile.reduce`, masks become selects,
    and dimensions of one element disappear. If the schedule asks for tensor
    cores, contractions become `tile.mma`, and a computed operand is rounded to
    the other's type.
  }];
  let dependentDialects = ["tile::TileDialect"];
}

def ConvertTileToNVVMPass : Pass<"convert-tile-to-nvvm", "ModuleOp"> {
  let summary = "Turns each kernel into the code of one GPU thread";
  let description = [{
    Expects layouts. A tile becomes the scalars in a thread's registers. This
    pass owns every barrier, phase and fence, allocates shared memory, and
    refuses a kernel that needs more of it, or more registers, than there are.

    ```mlir
    %0 = tile.load %x[%n] ... -> tensor<256xf16, #tile.layout<n = [thread 32 by 1, reg 8]>>
    ```
    becomes
    ```mlir
    %0 = llvm.load %address invariant : !llvm.ptr<1> -> vector<8xf16>
    ```
  }];
  let options = [Option<"sharedBytes", "shared-bytes", "int64_t", "232448",
                        "The most shared memory that a block may have">];
  let dependentDialects = ["LLVM::LLVMDialect", "NVVM::NVVMDialect",
                           "scf::SCFDialect", "vector::VectorDialect"];
}

def OverlapLaunchesPass : Pass<"kgen-overlap-launches", "ModuleOp"> {
  let summary = "Lets each kernel set itself up while the one before it drains";
  let description = [{
    This is programmatic dependent launch, for lowered kernels on compute
    capability 9.0 and later. Any tensor may be in use by the kernel before, so
    a kernel waits for that one ahead of its first use of global memory. Only
    the set-up of barriers, and the prefetch of its tensor maps, come earlier.
    `kgen.starts_early` makes the launch plan ask for the overlap.

    ```mlir
    llvm.func @scale_0(%x: !llvm.ptr<1>) attributes {kgen.starts_early, ...} {
      nvvm.griddepcontrol wait
      ...
      %0 = llvm.load %x invariant : !llvm.ptr<1> -> f32
    ```
  }];
  let dependentDialects = ["LLVM::LLVMDialect", "NVVM::NVVMDialect",
                           "scf::SCFDialect"];
}

#endif // KGEN_CONVERSION_PASSES_TD
