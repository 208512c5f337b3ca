// RUN: kgen-opt %s -split-input-file -verify-diagnostics --accel-tile-products=target=%accelerators/systolic16.json \
// RUN:   | FileCheck %s --implicit-check-not=scf.if

// CHECK-LABEL: @one_tile
// CHECK:      accel.load %arg0[%{{.*}}] strides [7, 1] valid [3, 7] to {{.*}} extents [16, 16]
// CHECK:      accel.load %arg1[%{{.*}}] strides [5, 1] valid [7, 5] to {{.*}} extents [16, 16]
// CHECK:      accel.load %arg2[%{{.*}}] strides [0, 0] valid [0, 0] to {{.*}} "accumulator">
// CHECK-NEXT: accel.mma by "s16_matmul"
// CHECK-NEXT: accel.store {{.*}} strides [5, 1] valid [3, 5]
kgen.kernel @one_tile(%x: memref<3x7xf32>, %w: memref<7x5xf32>, %y: memref<3x5xf32>) {
  accel.product "y" by "s16_matmul" ranges [3, 5, 7] sums 1
      a(%x strided<[7, 0, 1]> : memref<3x7xf32>) b(%w strided<[0, 1, 5]> : memref<7x5xf32>)
      c(%y strided<[5, 1, 0]> : memref<3x5xf32>)
}

// -----

// An operand that fits the chip is loaded once, outside the batch and the blocks.
// CHECK-LABEL: @shared_operand
// CHECK-NOT: scf.for
// CHECK:     accel.load %arg1{{.*}} valid [64, 16]
// CHECK:     scf.for
// CHECK-NOT:   accel.load %arg1
kgen.kernel @shared_operand(%x: memref<9x4096x64xf32>, %w: memref<64x16xf32>, %y: memref<4096x9x16xf32>) {
  accel.product "y" by "s16_matmul" ranges [9, 4096, 16, 64] sums 1
      a(%x strided<[262144, 64, 0, 1]> : memref<9x4096x64xf32>) b(%w strided<[0, 0, 1, 16]> : memref<64x16xf32>)
      c(%y strided<[16, 144, 1, 0]> : memref<4096x9x16xf32>)
}

// -----

// Where neither fits, the accumulator is as square and as full as it can be.
// CHECK-LABEL: @large
// CHECK: accel.buffer at 65536 : memref<256x16xf32, "accumulator">
// CHECK: accel.store {{.*}} extents [64, 16]
kgen.kernel @large(%x: memref<4096x4096xf32>, %y: memref<4096x4096xf32>) {
  accel.product "y" by "s16_matmul" ranges [4096, 4096, 4096] sums 1
      a(%x strided<[4096, 0, 1]> : memref<4096x4096xf32>) b(%x strided<[0, 1, 4096]> : memref<4096x4096xf32>)
      c(%y strided<[4096, 1, 0]> : memref<4096x4096xf32>)
}

// -----

kgen.kernel @unknown(%x: memref<f32>) {
  // expected-error @below {{needs the matrix intrinsic 'other', which the target lacks}}
  accel.product "y" by "other" ranges [1, 1, 1] sums 1 a(%x strided<[0, 0, 0]> : memref<f32>)
      b(%x strided<[0, 0, 0]> : memref<f32>) c(%x strided<[0, 0, 0]> : memref<f32>)
}

// -----

kgen.kernel @mistyped(%x: memref<f16>) {
  // expected-error @below {{has 'f16' where its intrinsic takes float32}}
  accel.product "y" by "s16_matmul" ranges [1, 1, 1] sums 1 a(%x strided<[0, 0, 0]> : memref<f16>)
      b(%x strided<[0, 0, 0]> : memref<f16>) c(%x strided<[0, 0, 0]> : memref<f16>)
}
