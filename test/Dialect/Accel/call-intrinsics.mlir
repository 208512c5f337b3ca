// RUN: kgen-opt %s -split-input-file -verify-diagnostics --accel-call-intrinsics=target=%accelerators/npu8.json | FileCheck %s

// Addresses and strides are in bytes, and so are the columns of an untyped DMA.
// CHECK-LABEL: llvm.func @calls(%arg0: !llvm.ptr, %arg1: i32, %arg2: i32)
// CHECK:      llvm.call @npu_map(%arg0, %c396_i64)
// CHECK-NEXT: llvm.call @npu_zero(%c8224_i64, %c96_i64)
// CHECK-NEXT: %[[HOST:.*]] = llvm.getelementptr %arg0[8] : (!llvm.ptr) -> !llvm.ptr, i32
// CHECK-NEXT: llvm.call @npu_copy_in(%c8224_i64, %c32_i64, %[[HOST]], %c52_i64, %c3_i64, %c20_i64)
// CHECK-NEXT: llvm.call @npu_unmap(%arg0, %c396_i64)
kgen.kernel @calls(%x: memref<99xf32>) attributes {grid = #kgen.grid<blocks = 1>} {
  %8 = arith.constant 8 : i64
  %tile = accel.buffer at 8192 : memref<4x8xf32, "right">
  accel.clear by "npu_zero" %tile[%8] rows 3 : memref<4x8xf32, "right">
  accel.load by "npu_copy_in" %x[%8] strides [13, 1] valid [3, 5] to %tile[%8] extents [3, 5]
      : memref<99xf32>, memref<4x8xf32, "right">
}

// -----

kgen.kernel @padded(%x: memref<99xf32>, %at: i64) attributes {grid = #kgen.grid<blocks = 1>} {
  %tile = accel.buffer at 0 : memref<4x8xf32, "left">
  // expected-error @below {{run accel-legalize-transfers first}}
  accel.load %x[%at] strides [13, 1] valid [3, 5] to %tile[%at] extents [4, 8] : memref<99xf32>, memref<4x8xf32, "left">
}

// -----

kgen.kernel @misnamed(%at: i64) attributes {grid = #kgen.grid<blocks = 1>} {
  %tile = accel.buffer at 0 : memref<4x8xf32, "left">
  // expected-error @below {{the target has no intrinsic 'npu_mac_i8' of this kind}}
  accel.clear by "npu_mac_i8" %tile[%at] rows 3 : memref<4x8xf32, "left">
}
