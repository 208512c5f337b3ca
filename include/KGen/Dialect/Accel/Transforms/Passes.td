#ifndef KGEN_DIALECT_ACCEL_TRANSFORMS_PASSES_TD
#define KGEN_DIALECT_ACCEL_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class Accel_TargetPass<string name> : Pass<name, "ModuleOp"> {
  let options = [Option<"target", "target", "std::string", "",
                        "The accelerator's target file">];
  let dependentDialects = ["::mlir::kgen::accel::AccelDialect",
                           "::mlir::arith::ArithDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::LLVM::LLVMDialect"];
}

def FixAxesPass : Pass<"accel-fix-axes", "ModuleOp"> {
  let summary = "Fixes dynamic axes at the sizes that they have";
  let description = [{
    An accelerator's code has the extents of its edge tiles as constants.

    ```mlir
    %M = kgen.axis "M" = 37 dynamic
    ```
    becomes
    ```mlir
    %M = kgen.axis "M" = 37
    ```
  }];
}

def ExposeProductsPass : Pass<"accel-expose-products", "ModuleOp"> {
  let summary = "Makes each contraction a sum of two factors that read tensors";
  let description = [{
    Expects specialised statements. It inlines the intermediates that only
    rearrange a tensor, and those that are evaluated once anyway. A sum or a
    mean whose term adds products becomes one for each. It then moves out the
    signs and the factors that do not vary, and groups the others into the two
    that have the fewest elements. That reassociates floats.

    ```
    flat[m,k] = x[m, k // 28, k % 28]
    y[m,n] = sum(flat[m,k] * w[k,n] * g[k] * s[n] for k in K)
    ```
    becomes
    ```
    y[m,n] = sum((x[m, k // 28, k % 28] * g[k]) * w[k,n] for k in K) * s[n]
    ```
  }];
}

def FormProductsPass : Accel_TargetPass<"accel-form-products"> {
  let summary = "Hands each contraction that the target can do to a kernel";
  let description = [{
    Expects exposed products. For each it chooses the intrinsic, and which
    factor is its `a`. A factor that is no strided view of the intrinsic's type
    gets a statement of its own, for the host. The product takes the place of
    its whole statement if nothing else is left to do there, and takes an addend
    with it if the accumulator starts by a load. A read that hangs over
    its tensor's edges gives several products, each of the results that have the
    same terms inside. Each refusal is a remark.

    ```
    y[m,n] = sum(x[m,k] * w[k,n] for k in 7) + b[n]
    ```
    becomes a launch of
    ```mlir
    accel.product "y" by "matmul" ranges [3, 5, 7] sums 1
        a(%x strided<[7, 0, 1]> ...) b(%w strided<[0, 1, 5]> ...)
        c(%y strided<[5, 1, 0]> ...) addend(%b strided<[0, 1, 0]> ...)
    ```
  }];
}

def TileProductsPass : Accel_TargetPass<"accel-tile-products"> {
  let summary = "Cuts products into blocks that fit the chip, with padded loads";
  let description = [{
    It chooses the blocks and the order of loops that move the fewest bytes, and
    loads each operand outside the loops that it does not vary in. Edge blocks
    are peeled, so every extent is a constant and there is no condition. There
    is one `accel.mma` for each tile of the ranges, rounded up.

    The product above becomes
    ```mlir
    accel.load %x[%0] strides [7, 1] valid [3, 7] to %a[%0] extents [16, 16]
    accel.load %w[%0] strides [5, 1] valid [7, 5] to %b[%0] extents [16, 16]
    accel.load %bias[%0] strides [0, 1] valid [3, 5] to %c[%0] extents [16, 16]
    accel.mma by "matmul" %a[%0], %b[%0] into %c[%0]
    accel.store %c[%0] extents [16, 16] to %y[%0] strides [5, 1] valid [3, 5]
    ```
  }];
}

def LegalizeTransfersPass : Accel_TargetPass<"accel-legalize-transfers"> {
  let summary = "Turns padded loads and stores into calls that the DMA allows";
  let description = [{
    Expects each transfer to start at an aligned place on the chip. It takes the
    intrinsic that moves the most in a call, and cuts the block to its extents.
    Where that cannot fill, it clears the block and copies the valid part. What
    no intrinsic can reach passes through a staging tile, one call's worth at a
    time, and gets a remark.

    ```mlir
    accel.load %x[%0] strides [7, 1] valid [3, 7] to %a[%0] extents [16, 16]
    ```
    becomes, if the load cannot fill,
    ```mlir
    accel.clear by "zero" %a[%0] rows 16
    accel.load by "copy" %x[%0] strides [7, 1] valid [3, 7] to %a[%0] extents [3, 7]
    ```
  }];
}

def CallIntrinsicsPass : Accel_TargetPass<"accel-call-intrinsics"> {
  let summary = "Turns an accelerator's kernels into functions that call C";
  let description = [{
    Expects legal transfers. Each kernel becomes an `llvm.func` of one block, as
    `convert-kgen-to-loops` makes for the host, and each intrinsic a declaration.

    ```mlir
    accel.clear by "zero" %a[%0] rows 16 : memref<16x16xf32, "scratchpad">
    ```
    becomes
    ```mlir
    llvm.call @zero(%address, %c1024) : (i64, i64) -> ()
    ```
  }];
}

#endif // KGEN_DIALECT_ACCEL_TRANSFORMS_PASSES_TD
