// RUN: kgen-opt %s -convert-tile-to-vector | FileCheck %s

!m = tensor<2xi64, #kgen.over<m>>
!k = tensor<4xi64, #kgen.over<k>>
!tile = tensor<2x4xi32, #kgen.over<m, k>>
!sums = tensor<2xi32, #kgen.over<m>>

// Rows stay whole inside the loop, and fold by halves after it.
// CHECK-LABEL: llvm.func @row_sums
// CHECK: scf.for {{.*}} -> (vector<4xi32>, vector<4xi32>)
// CHECK-COUNT-2: arith.addi {{.*}} : vector<4xi32>
// CHECK-NEXT: scf.yield
// CHECK: vector.shuffle {{.*}} [0, 1]
// CHECK: vector.shuffle {{.*}} [2, 3]
// CHECK: arith.addi {{.*}} : vector<2xi32>
// CHECK: arith.addi {{.*}} : i32
// CHECK: vector.from_elements
kgen.kernel @row_sums(%x: memref<2x64xi32>, %y: memref<2xi32>)
    attributes {grid = #kgen.grid<blocks = 1>} {
  %c0 = arith.constant 0 : i64
  %c4 = arith.constant 4 : i64
  %c64 = arith.constant 64 : i64
  %m = tile.iota %c0 : i64 -> !m
  %zeros = arith.constant dense<0> : !tile
  %partial = scf.for %i = %c0 to %c64 step %c4 iter_args(%sum = %zeros) -> !tile : i64 {
    %k = tile.iota %i : i64 -> !k
    %0 = tile.load %x[%m, %k : !m, !k] in_bounds [true, true] : memref<2x64xi32> -> !tile
    %1 = tile.reduce %0 : !tile into %sum : !tile {
    ^bb0(%a: i32, %b: i32):
      %2 = arith.addi %a, %b : i32
      tile.yield %2 : i32
    }
    scf.yield %1 : !tile
  }
  %none = arith.constant dense<0> : !sums
  %total = tile.reduce %partial : !tile into %none : !sums {
  ^bb0(%a: i32, %b: i32):
    %2 = arith.addi %a, %b : i32
    tile.yield %2 : i32
  }
  tile.store %total to %y[%m : !m] in_bounds [true] : !sums -> memref<2xi32>
}
