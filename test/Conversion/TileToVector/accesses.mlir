// RUN: kgen-opt %s -split-input-file -convert-tile-to-vector -verify-diagnostics | FileCheck %s

!n = tensor<8xi64, #kgen.over<n>>
!row = tensor<8xi32, #kgen.over<n>>

// CHECK-LABEL: llvm.func @only_an_edge_needs_a_mask
// CHECK-SAME: (%arg0: !llvm.ptr, %arg1: i64, %arg2: !llvm.ptr, %arg3: i32, %arg4: i32)
// CHECK: scf.if
// CHECK-NEXT: llvm.load {{.*}} -> vector<8xi32>
// CHECK: } else {
// CHECK: llvm.intr.masked.load
// CHECK-NOT: scf.if
// CHECK: llvm.store {{.*}} : vector<8xi32>
kgen.kernel @only_an_edge_needs_a_mask(%x: memref<?xi32>, %y: memref<8xi32>)
    attributes {grid = #kgen.grid<blocks = 1>} {
  %0 = tile.block_id of 1
  %n = tile.iota %0 : i64 -> !n
  %1 = tile.load %x[%n : !n] in_bounds [false] : memref<?xi32> -> !row
  tile.store %1 to %y[%n : !n] in_bounds [true] : !row -> memref<8xi32>
}

// -----

!m = tensor<4xi64, #kgen.over<m>>
!n = tensor<2xi64, #kgen.over<n>>
!tile = tensor<4x2xi32, #kgen.over<m, n>>

// CHECK-LABEL: llvm.func @vectors_follow_memory
// CHECK-COUNT-2: llvm.load {{.*}} -> vector<4xi32>
// CHECK-NOT: llvm.load
kgen.kernel @vectors_follow_memory(%x: memref<2x4xi32>, %y: memref<2x4xi32>)
    attributes {grid = #kgen.grid<blocks = 1>} {
  %0 = arith.constant 0 : i64
  %m = tile.iota %0 : i64 -> !m
  %n = tile.iota %0 : i64 -> !n
  %1 = tile.load %x[%n, %m : !n, !m] in_bounds [true, true] : memref<2x4xi32> -> !tile
  tile.store %1 to %y[%n, %m : !n, !m] in_bounds [true, true] : !tile -> memref<2x4xi32>
}

// -----

!n = tensor<2xi64, #kgen.over<n>>
!row = tensor<2xi32, #kgen.over<n>>

// CHECK-LABEL: llvm.func @gather_reads_zeros_outside
// CHECK: %[[ZEROS:.*]] = llvm.mlir.addressof @kgen.zeros
// CHECK: %[[SOURCE:.*]] = arith.select %{{.*}}, %{{.*}}, %[[ZEROS]]
// CHECK: llvm.load %[[SOURCE]] {{.*}} -> i32
// CHECK: vector.from_elements
kgen.kernel @gather_reads_zeros_outside(%ids: memref<2xi64>, %x: memref<9xi32>, %y: memref<2xi32>)
    attributes {grid = #kgen.grid<blocks = 1>} {
  %0 = arith.constant 0 : i64
  %n = tile.iota %0 : i64 -> !n
  %1 = tile.load %ids[%n : !n] in_bounds [true] : memref<2xi64> -> !n
  %2 = tile.load %x[%1 : !n] in_bounds [false] : memref<9xi32> -> !row
  tile.store %2 to %y[%n : !n] in_bounds [true] : !row -> memref<2xi32>
}

// -----

kgen.kernel @tile_too_large() attributes {grid = #kgen.grid<blocks = 1>} {
  %0 = arith.constant 0 : i64
  // expected-error @below {{a tile has 8192 elements, but the CPU takes at most 4096}}
  %n = tile.iota %0 : i64 -> tensor<8192xi64, #kgen.over<n>>
}

// -----

kgen.kernel @gpu_only() attributes {grid = #kgen.grid<blocks = 2>} {
  // expected-error @below {{cannot run on the CPU}}
  %0 = tile.cluster_rank of 2
}

// -----

// expected-error @below {{needs a grid}}
kgen.kernel @no_grid() {
}
