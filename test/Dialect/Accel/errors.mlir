// RUN: kgen-opt %s -split-input-file -verify-diagnostics

kgen.kernel @outside(%x: memref<8xf32>) {
  // expected-error @below {{reaches outside 'b'}}
  accel.product "y" by "f" ranges [1, 1, 8] sums 1 a(%x strided<[0, 0, 1]> : memref<8xf32>)
      b(%x strided<[0, 0, -1], offset: 6> : memref<8xf32>) c(%x strided<[0, 0, 0]> : memref<8xf32>)
}

// -----

kgen.kernel @few_strides(%x: memref<f32>) {
  // expected-error @below {{needs 3 strides for 'a'}}
  accel.product "y" by "f" ranges [1, 1, 1] sums 1 a(%x strided<[0]> : memref<f32>)
      b(%x strided<[0]> : memref<f32>) c(%x strided<[0]> : memref<f32>)
}

// -----

kgen.kernel @few_ranges(%x: memref<f32>) {
  // expected-error @below {{needs a positive range for m, for n and for each sum}}
  accel.product "y" by "f" ranges [1] sums 1 a(%x strided<[0]> : memref<f32>)
      b(%x strided<[0]> : memref<f32>) c(%x strided<[0]> : memref<f32>)
}

// -----

kgen.kernel @too_valid(%x: memref<99xf32>, %at: i64) {
  %tile = accel.buffer at 0 : memref<4x8xf32, "left">
  // expected-error @below {{needs positive extents and a valid part inside them, but has 9 of 8}}
  accel.load %x[%at] strides [9, 1] valid [3, 9] to %tile[%at] extents [4, 8] : memref<99xf32>, memref<4x8xf32, "left">
}
