// RUN: kgen-opt %s -split-input-file -verify-diagnostics -pass-pipeline='builtin.module(kgen.kernel(tile-distribute-work,canonicalize))' | FileCheck %s

// CHECK-LABEL: @a_block_for_each_item
// CHECK-SAME: {grid = #kgen.grid<blocks = 120>}
// CHECK: %[[BLOCK:.*]] = tile.block_id of 120
// CHECK-NOT: scf.for
// CHECK: arith.remui %[[BLOCK]], %c12_i64
kgen.kernel @a_block_for_each_item(%y: memref<i64>) {
  scf.forall (%i, %j) in (10, 12) {
    %0 = arith.index_cast %j : index to i64
    tile.store %0 to %y[] in_bounds [] : i64 -> memref<i64>
  }
}

// -----

// Twenty blocks have three items, and the others two.
// CHECK-LABEL: @fewer_blocks
// CHECK-SAME: {grid = #kgen.grid<blocks = 50>}
// CHECK: %[[BLOCK:.*]] = tile.block_id of 50
// CHECK: %[[IS_EARLY:.*]] = arith.cmpi slt, %[[BLOCK]], %c20_i64
// CHECK: %[[ROUNDS:.*]] = arith.select %[[IS_EARLY]], %c3_i64, %c2_i64
// CHECK: scf.for %{{.*}} = %c0_i64 to %[[ROUNDS]]
// CHECK: } {tile.items}
kgen.kernel @fewer_blocks(%y: memref<i64>) attributes {tile.work = #tile.work<blocks = 50>} {
  scf.forall (%i) in (120) {
    %0 = arith.index_cast %i : index to i64
    tile.store %0 to %y[] in_bounds [] : i64 -> memref<i64>
  }
}

// -----

// CHECK-LABEL: @never_more_blocks_than_items
// CHECK-SAME: {grid = #kgen.grid<blocks = 3>}
kgen.kernel @never_more_blocks_than_items() attributes {tile.work = #tile.work<blocks = 50>} {
  scf.forall (%i) in (3) {}
}

// -----

// CHECK-LABEL: @no_items
// CHECK-SAME: {grid = #kgen.grid<blocks = 1>}
// CHECK: %[[BLOCK:.*]] = tile.block_id of 1
// CHECK: %[[HAS_ITEM:.*]] = arith.cmpi slt, %[[BLOCK]], %c0_i64
kgen.kernel @no_items(%y: memref<i64>, %value: i64) {
  scf.forall (%i) in (0) {
    tile.store %value to %y[] in_bounds [] : i64 -> memref<i64>
  }
}

// -----

// CHECK-LABEL: @more_items_than_a_grid_holds
// CHECK-SAME: {grid = #kgen.grid<blocks = 2147483647>}
kgen.kernel @more_items_than_a_grid_holds() {
  scf.forall (%i) in (10000000000) {}
}

// -----

// CHECK-LABEL: @dynamic_count
// CHECK-SAME: {grid = #kgen.grid<blocks =
// CHECK: } {tile.items}
kgen.kernel @dynamic_count(%y: memref<i64>, %count: index, %value: i64) {
  scf.forall (%i) in (%count) {
    tile.store %value to %y[] in_bounds [] : i64 -> memref<i64>
  }
}

// -----

// CHECK-LABEL: @clusters_round_up
// CHECK-SAME: {grid = #kgen.grid<blocks = 6, cluster = 2>}
// CHECK: tile.cluster_rank of 2
kgen.kernel @clusters_round_up(%y: memref<i64>) attributes {tile.work = #tile.work<dim = "m", cluster = 2>} {
  scf.forall (%m) in (5) {
    %0 = arith.index_cast %m : index to i64
    tile.store %0 to %y[] in_bounds [] : i64 -> memref<i64>
  } {kgen.dims = #kgen.over<m>}
}

// -----

// CHECK-LABEL: @no_cluster_along_one_tile
// CHECK-SAME: {grid = #kgen.grid<blocks = 5>}
kgen.kernel @no_cluster_along_one_tile() attributes {tile.work = #tile.work<dim = "n", cluster = 2>} {
  scf.forall (%m) in (5) {} {kgen.dims = #kgen.over<m>}
}

// -----

// CHECK-LABEL: @descending
// CHECK: arith.subi %c4_i64
kgen.kernel @descending(%y: memref<i64>) attributes {tile.work = #tile.work<dim = "m", descending = true>} {
  scf.forall (%m) in (5) {
    %0 = arith.index_cast %m : index to i64
    tile.store %0 to %y[] in_bounds [] : i64 -> memref<i64>
  } {kgen.dims = #kgen.over<m>}
}

// -----

// expected-error @below {{needs one scf.forall of work items; tile it first}}
kgen.kernel @untiled() {}
