// RUN: kgen-opt %s -split-input-file -verify-diagnostics -mlir-print-local-scope \
// RUN:   -pass-pipeline='builtin.module(kgen.kernel(tile-assign-layouts))' | FileCheck %s

// CHECK-LABEL: @a_dimension_is_spread_alike_everywhere
// CHECK-SAME: {grid = #kgen.grid<blocks = 4, threads = 64>}
kgen.kernel @a_dimension_is_spread_alike_everywhere() attributes {
    grid = #kgen.grid<blocks = 4>, tile.layout = #tile.layout<n = [thread 64 by 1, reg 2]>} {
  // CHECK: arith.constant {{.*}} : tensor<128xf32, #tile.layout<n = [thread 64 by 1, reg 2]>>
  %0 = arith.constant dense<1.0> : tensor<128xf32, #kgen.over<n>>
  // CHECK: -> tensor<3x128xf32, #tile.layout<t = [reg 3], n = [thread 64 by 1, reg 2]>>
  %1 = tile.broadcast %0 : tensor<128xf32, #kgen.over<n>> -> tensor<3x128xf32, #kgen.over<t, n>>
}

// -----

// CHECK-LABEL: @no_choice_is_one_warp_of_copies
// CHECK-SAME: threads = 32
kgen.kernel @no_choice_is_one_warp_of_copies(%i: i64) attributes {grid = #kgen.grid<blocks = 4>} {
  // CHECK: #tile.layout<n = [reg 8]>
  %0 = tile.iota %i : i64 -> tensor<8xi64, #kgen.over<n>>
}

// -----

kgen.kernel @wrong_size(%i: i64) attributes {tile.layout = #tile.layout<n = [thread 32 by 1]>} {
  // expected-error @below {{the layout covers 32 elements along "n", but the tile has 8}}
  %0 = tile.iota %i : i64 -> tensor<8xi64, #kgen.over<n>>
}
