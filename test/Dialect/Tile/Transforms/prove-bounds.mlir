// RUN: kgen-opt %s -pass-pipeline='builtin.module(kgen.kernel(tile-prove-bounds))' | FileCheck %s

!ids = tensor<8xi64, #kgen.over<n>>
!row = tensor<8xf32, #kgen.over<n>>

// CHECK-LABEL: @last_element_decides
kgen.kernel @last_element_decides(%x: memref<4x11xf32>, %y: memref<3x10xf32>) {
  %t = tile.block_id of 4
  %n = tile.iota %t : i64 -> !ids
  // CHECK: tile.load {{.*}} in_bounds [true, true]
  %0 = tile.load %x[%t, %n : i64, !ids] in_bounds [false, false] : memref<4x11xf32> -> !row
  // CHECK: tile.store {{.*}} in_bounds [false, false]
  tile.store %0 to %y[%t, %n : i64, !ids] in_bounds [false, false] : !row -> memref<3x10xf32>
}

// CHECK-LABEL: @unproven
kgen.kernel @unproven(%x: memref<100xf32>, %dynamic: memref<?xf32>, %any: i64) {
  %c1 = arith.constant 1 : i64
  %t = tile.block_id of 4
  %before = arith.subi %t, %c1 : i64
  // CHECK-COUNT-3: in_bounds [false]
  %0 = tile.load %x[%before : i64] in_bounds [false] : memref<100xf32> -> f32
  %1 = tile.load %x[%any : i64] in_bounds [false] : memref<100xf32> -> f32
  %2 = tile.load %dynamic[%t : i64] in_bounds [false] : memref<?xf32> -> f32
}

// CHECK-LABEL: @divisions
kgen.kernel @divisions(%any: i64) {
  %c3 = arith.constant 3 : i64
  %t = tile.block_id of 4
  // CHECK: arith.divui
  // CHECK-NEXT: arith.remui
  %0 = kgen.floordiv %t, %c3 : i64
  %1 = kgen.mod %t, %c3 : i64
  // The dividend may be negative, and then the divisor zero.
  // CHECK-NEXT: kgen.floordiv
  // CHECK-NEXT: kgen.mod
  %2 = kgen.floordiv %any, %c3 : i64
  %3 = kgen.mod %c3, %t : i64
}
