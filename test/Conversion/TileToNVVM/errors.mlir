// RUN: kgen-opt %s -split-input-file -verify-diagnostics -convert-tile-to-nvvm=shared-bytes=1000

// expected-error @below {{needs a grid; run tile-distribute-work first}}
kgen.kernel @no_grid() {}

// -----

kgen.kernel @no_layout(%i: i64) attributes {grid = #kgen.grid<blocks = 1, threads = 32>} {
  // expected-error @below {{has no layout; run tile-assign-layouts first}}
  %0 = tile.iota %i : i64 -> tensor<8xi64, #kgen.over<n>>
}

// -----

kgen.kernel @foreign_op() attributes {grid = #kgen.grid<blocks = 1, threads = 32>} {
  // expected-error @below {{cannot run on a GPU}}
  %n = kgen.iota : tensor<8xi64, #kgen.over<n>>
}

// -----

!lhs = !tile.shared<"m" 64 by "k" 64 of f16>
!rhs = !tile.shared<"n" 8 by "k" 64 of f16>
!sums = tensor<64x8xf32, #tile.layout<m = [reg 64], n = [thread 8 by 1]>>
kgen.kernel @no_roles(%a: !lhs, %b: !rhs, %c: !sums) attributes {grid = #kgen.grid<blocks = 1, threads = 128>} {
  // expected-error @below {{needs roles; run tile-specialize-warps first}}
  %0 = tile.mma %a, %b into %c : !lhs, !rhs -> !sums
}

// -----

kgen.kernel @threads_used_twice() attributes {grid = #kgen.grid<blocks = 1, threads = 32>} {
  // expected-error @below {{a tile's dimensions compete for the same threads}}
  %0 = arith.constant dense<0.0> : tensor<4x4xf32, #tile.layout<m = [thread 4 by 1], n = [thread 4 by 2]>>
}

// -----

kgen.kernel @too_many_registers(%i: i64) attributes {grid = #kgen.grid<blocks = 1, threads = 32>} {
  // expected-error @below {{a tile needs 1000 registers a thread, but at most 256 are free}}
  %0 = tile.iota %i : i64 -> tensor<1000xi64, #tile.layout<n = [reg 1000]>>
}

// -----

// expected-error-re @below {{kernel 'too_much_shared_memory' needs {{[0-9]+}} bytes of shared memory, but the target has 1000}}
kgen.kernel @too_much_shared_memory() attributes {grid = #kgen.grid<blocks = 1, threads = 256>} {
  %ring = tile.ring : !tile.ring<1 of !tile.shared<"m" 8 by "k" 64 of f16>>
  tile.roles producer threads 1 registers 40 {
  ^bb0:
  } consumers 1 registers 232 {
  ^bb0:
  }
}
