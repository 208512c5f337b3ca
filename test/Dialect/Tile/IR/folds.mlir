// RUN: kgen-opt %s -canonicalize | FileCheck %s

!row = tensor<4xf32, #kgen.over<n>>
!tile = tensor<2x4xf32, #kgen.over<m, n>>

// CHECK-LABEL: @broadcast_to_itself
// CHECK-NEXT: tile.store %arg0
kgen.kernel @broadcast_to_itself(%x: !row, %y: memref<f32>) {
  %0 = tile.broadcast %x : !row -> !row
  tile.store %0 to %y[] in_bounds [] : !row -> memref<f32>
}

// CHECK-LABEL: @broadcast_of_a_constant
// CHECK-NEXT: arith.constant dense<2.000000e+00> : tensor<4xf32, #kgen.over<n>>
// CHECK-NEXT: tile.store
kgen.kernel @broadcast_of_a_constant(%y: memref<f32>) {
  %two = arith.constant 2.0 : f32
  %0 = tile.broadcast %two : f32 -> !row
  tile.store %0 to %y[] in_bounds [] : !row -> memref<f32>
}

// CHECK-LABEL: @broadcast_of_a_broadcast
// CHECK-NEXT: tile.broadcast %arg0 : f32 -> tensor<2x4xf32
// CHECK-NEXT: tile.store
kgen.kernel @broadcast_of_a_broadcast(%x: f32, %y: memref<f32>) {
  %0 = tile.broadcast %x : f32 -> !row
  %1 = tile.broadcast %0 : !row -> !tile
  tile.store %1 to %y[] in_bounds [] : !tile -> memref<f32>
}
