// RUN: kgen-opt %s -pass-pipeline='builtin.module(kgen.kernel(tile-tighten-loops,canonicalize))' \
// RUN:   | FileCheck %s --implicit-check-not=skip_unless
// Each loop of 64 in steps of 8 also ends just past its last tile, at 57.

!ids = tensor<8xi64, #kgen.over<j>>

// CHECK-LABEL: @ends_early
// CHECK: scf.for %{{.*}} = %c0_i64 to %c17_i64
kgen.kernel @ends_early(%y: memref<64xi64>) {
  %c0 = arith.constant 0 : i64
  %c8 = arith.constant 8 : i64
  %c64 = arith.constant 64 : i64
  scf.for %origin = %c0 to %c64 step %c8 : i64 {
    %j = tile.iota %origin : i64 -> !ids
    %bound = arith.constant dense<16> : !ids
    %live = arith.cmpi sle, %j, %bound : !ids
    kgen.skip_unless %live : tensor<8xi1, #kgen.over<j>>
    tile.store %j to %y[%j : !ids] in_bounds [true] : !ids -> memref<64xi64>
  }
}

// The tile from 16 ends with 23, which is not above 23.
// CHECK-LABEL: @starts_late
// CHECK: scf.for %{{.*}} = %c24_i64 to %c57_i64
kgen.kernel @starts_late(%y: memref<64xi64>) {
  %c0 = arith.constant 0 : i64
  %c8 = arith.constant 8 : i64
  %c64 = arith.constant 64 : i64
  scf.for %origin = %c0 to %c64 step %c8 : i64 {
    %j = tile.iota %origin : i64 -> !ids
    %bound = arith.constant dense<23> : !ids
    %live = arith.cmpi sgt, %j, %bound : !ids
    kgen.skip_unless %live : tensor<8xi1, #kgen.over<j>>
    tile.store %j to %y[%j : !ids] in_bounds [true] : !ids -> memref<64xi64>
  }
}

// CHECK-LABEL: @keeps_a_tile_with_one_live_element
// CHECK: scf.for %{{.*}} = %c16_i64 to %c57_i64
kgen.kernel @keeps_a_tile_with_one_live_element(%y: memref<64xi64>) {
  %c0 = arith.constant 0 : i64
  %c8 = arith.constant 8 : i64
  %c64 = arith.constant 64 : i64
  scf.for %origin = %c0 to %c64 step %c8 : i64 {
    %j = tile.iota %origin : i64 -> !ids
    %bound = arith.constant dense<23> : !ids
    %live = arith.cmpi sge, %j, %bound : !ids
    kgen.skip_unless %live : tensor<8xi1, #kgen.over<j>>
    tile.store %j to %y[%j : !ids] in_bounds [true] : !ids -> memref<64xi64>
  }
}

// CHECK-LABEL: @not_an_inequality
// CHECK: scf.for %{{.*}} = %c0_i64 to %c57_i64
kgen.kernel @not_an_inequality(%y: memref<64xi64>) {
  %c0 = arith.constant 0 : i64
  %c8 = arith.constant 8 : i64
  %c64 = arith.constant 64 : i64
  scf.for %origin = %c0 to %c64 step %c8 : i64 {
    %j = tile.iota %origin : i64 -> !ids
    %bound = arith.constant dense<23> : !ids
    %live = arith.cmpi ne, %j, %bound : !ids
    kgen.skip_unless %live : tensor<8xi1, #kgen.over<j>>
    tile.store %j to %y[%j : !ids] in_bounds [true] : !ids -> memref<64xi64>
  }
}

// CHECK-LABEL: @bound_is_data
// CHECK: scf.for %{{.*}} = %c0_i64 to %c57_i64
kgen.kernel @bound_is_data(%y: memref<64xi64>) {
  %c0 = arith.constant 0 : i64
  %c8 = arith.constant 8 : i64
  %c64 = arith.constant 64 : i64
  scf.for %origin = %c0 to %c64 step %c8 : i64 {
    %j = tile.iota %origin : i64 -> !ids
    %bound = tile.load %y[%j : !ids] in_bounds [true] : memref<64xi64> -> !ids
    %live = arith.cmpi sle, %j, %bound : !ids
    kgen.skip_unless %live : tensor<8xi1, #kgen.over<j>>
    tile.store %j to %y[%j : !ids] in_bounds [true] : !ids -> memref<64xi64>
  }
}
