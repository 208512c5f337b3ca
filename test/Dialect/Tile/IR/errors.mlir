// RUN: kgen-opt %s -split-input-file -verify-diagnostics

// expected-error @below {{a digit's size and stride must be positive}}
#empty_digit = #tile.layout<n = [reg 0]>

// -----

// expected-error @below {{a digit's size and stride must be positive}}
#no_stride = #tile.layout<n = [thread 4 by 0]>

// -----

// expected-error @below {{shared memory cannot hold 'i1'}}
!bits = !tile.shared<"m" 8 by "k" 1024 of i1>

// -----

// expected-error @below {{needs a multiple of 8 along "m", but has 12}}
!part_of_a_swizzle = !tile.shared<"m" 12 by "k" 64 of f16>

// -----

// expected-error @below {{needs a multiple of 16 along "k", but has 24}}
!part_of_a_panel = !tile.shared<"m" 8 by "k" 24 of f16>

// -----

// expected-error @below {{a ring needs at least 1 stage, but has 0}}
!no_stage = !tile.ring<0 of !tile.shared<"m" 8 by "k" 64 of f16>>

// -----

// expected-error @below {{a ring holds only shared matrices}}
!of_scalars = !tile.ring<2 of f32>

// -----

kgen.kernel @broadcast_changes_a_size(%x: tensor<4xf32, #kgen.over<n>>) {
  // expected-error-re @below {{cannot broadcast {{.*}} along "n"}}
  %0 = tile.broadcast %x : tensor<4xf32, #kgen.over<n>> -> tensor<8xf32, #kgen.over<n>>
}

// -----

kgen.kernel @too_few_subscripts(%x: memref<8x8xf32>, %i: i64) {
  // expected-error @below {{needs 2 subscripts, and as many flags in in_bounds}}
  %0 = tile.load %x[%i : i64] in_bounds [true, true] : memref<8x8xf32> -> f32
}

// -----

kgen.kernel @too_few_flags(%y: memref<8xf32>, %i: i64, %value: f32) {
  // expected-error @below {{needs 1 subscripts, and as many flags in in_bounds}}
  tile.store %value to %y[%i : i64] in_bounds [] : f32 -> memref<8xf32>
}

// -----

kgen.kernel @subscript_wider_than_value(%x: memref<8xf32>, %n: tensor<8xi64, #kgen.over<n>>) {
  // expected-error-re @below {{cannot broadcast {{.*}} to 'f32' along "n"}}
  %0 = tile.load %x[%n : tensor<8xi64, #kgen.over<n>>] in_bounds [true] : memref<8xf32> -> f32
}

// -----

kgen.kernel @combiner_takes_one_state(%x: tensor<8xf32, #kgen.over<n>>, %zero: f32) {
  // expected-error @below {{needs a body that takes two states of 1 parts}}
  %0 = tile.reduce %x : tensor<8xf32, #kgen.over<n>> into %zero : f32 {
  ^bb0(%a: f32):
    tile.yield %a : f32
  }
}

// -----

!lhs = tensor<64x16xf16, #kgen.over<m, k>>
!rhs = tensor<8x16xf16, #kgen.over<n, j>>
!sums = tensor<64x8xf32, #kgen.over<m, n>>
kgen.kernel @nothing_to_sum(%a: !lhs, %b: !rhs, %c: !sums) {
  // expected-error @below {{needs three matrices that share one dimension with each other}}
  %0 = tile.mma %a, %b into %c : !lhs, !rhs -> !sums
}
