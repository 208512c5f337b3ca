// The passes that fit a program to views and to dynamic sizes.

#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_CALLPASSES_TD
#define KGEN_DIALECT_KGEN_TRANSFORMS_CALLPASSES_TD

include "mlir/Pass/PassBase.td"

def FoldBroadcastsPass : Pass<"kgen-fold-broadcasts", "ModuleOp"> {
  let summary = "Gives each broadcast dimension of a view one element";
  let description = [{
    Expects a specialised definition. A subscript that spans the dimension
    becomes 0, so that later passes see what the reads share. Any other is
    divided by the dimension's size, and so is outside exactly if it was before.

    ```mlir
    %b = kgen.input "b" [%c4, %c8] : tensor<4x8xf32>
    kgen.view "b" order [0, 1] broadcast [0]
    %0 = kgen.load %b[%m, %n] : tensor<4x8xf32>
    ```
    becomes
    ```mlir
    %b = kgen.input "b" [%c1, %c8] : tensor<1x8xf32>
    kgen.view "b" order [0, 1]
    %0 = kgen.load %b[%c0, %n] : tensor<1x8xf32>
    ```
  }];
}

def ApplyViewsPass : Pass<"kgen-apply-views", "ModuleOp"> {
  let summary = "Gives each view's tensor the order and strides of its memory";
  let description = [{
    Expects untiled kernels, and no broadcasts. It permutes the tensor's
    dimensions and the subscripts of every access, and makes the layout that of
    the memrefs and the encoding of the host's tensor. A kernel takes its
    dimensions in the order in which it writes them.

    Afterwards the last stride of every memref is 1, and a view whose rows are
    not contiguous has rows of one element. So has one with a negative stride.
    Whatever moves whole rows therefore need not test for either.

    ```mlir
    kgen.view "x" order [1, 0] layout strided<[16, 1]>
    %0 = kgen.read %x[%m, %n : ...] : memref<4x8xf32> -> ...
    ```
    becomes
    ```mlir
    %0 = kgen.read %x[%n, %m : ...] : memref<8x4xf32, strided<[16, 1]>> -> ...
    ```
  }];
}

def BoundSizesPass : Pass<"kgen-bound-sizes", "ModuleOp"> {
  let summary = "Shows each kernel the range that buckets leave to its sizes";
  let description = [{
    Expects tiled kernels, and removes `kgen.bucket`. The clamps change no
    value. They let range analysis size the grid, fold the count of tiles where
    one is enough, and narrow indices to 32 bits.

    ```mlir
    kgen.bucket %M from 65 to 128
    kgen.kernel @scale(%m: i64, ...) {
    ```
    becomes
    ```mlir
    kgen.kernel @scale(%given: i64, ...) {
      %0 = arith.maxsi %given, %c65 : i64
      %m = arith.minsi %0, %c128 : i64
    ```
  }];
}

def ShiftLastTilesPass : Pass<"kgen-shift-last-tiles", "ModuleOp"> {
  let summary = "Keeps the tiles of a dynamic dimension inside its tensors";
  let description = [{
    Expects tiled kernels whose updates are in place. On tensor cores, a last
    tile that would reach past its dimension starts earlier, and so stores some
    rows a second time, with the same bits. That is left undone where a kernel
    updates a tensor or streams its sums, and where the index does more than
    pick rows.

    ```mlir
    %m = kgen.iota from %origin : tensor<128xi64, #kgen.over<m>>
    ```
    becomes
    ```mlir
    %0 = arith.subi %M, %c128 : i64
    %1 = arith.maxsi %0, %c0 : i64
    %2 = arith.minsi %1, %origin : i64
    %m = kgen.iota from %2 : tensor<128xi64, #kgen.over<m>>
    ```
  }];
}

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_CALLPASSES_TD
