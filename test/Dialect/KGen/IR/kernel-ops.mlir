// RUN: kgen-opt %s | kgen-opt -mlir-print-op-generic | kgen-opt | FileCheck %s

!ids = tensor<9xi64, #kgen.over<n>>
!row = tensor<9xf32, #kgen.over<n>>
!flags = tensor<9xi1, #kgen.over<n>>

// CHECK: kgen.kernel @empty() attributes {grid = #kgen.grid<blocks = 4, threads = 32>} {
kgen.kernel @empty() attributes {grid = #kgen.grid<blocks = 4, threads = 32>} {}

// CHECK: kgen.kernel @iotas(%[[I:.*]]: i64)
kgen.kernel @iotas(%i: i64) {
  // CHECK: %n = kgen.iota : tensor<9xi64, #kgen.over<n>>
  %0 = kgen.iota : !ids
  // CHECK: %m = kgen.iota size %[[I]] hint 1237 : tensor<?xi64, #kgen.over<m>>
  %1 = kgen.iota size %i hint 1237 : tensor<?xi64, #kgen.over<m>>
  // CHECK: kgen.iota from %[[I]] : tensor<4xi64, #kgen.over<"not a word">>
  %2 = kgen.iota from %i : tensor<4xi64, #kgen.over<"not a word">>
}

// CHECK-LABEL: @accesses
kgen.kernel @accesses(%x: memref<?x9xf32>, %y: memref<9xf32>, %one: memref<f32>, %t: i64) {
  %n = kgen.iota : !ids
  // CHECK: %[[X:.*]] = kgen.read %arg0[%arg3, %n : i64, tensor<{{.*}}>] : memref<?x9xf32> -> tensor<9xf32
  %0 = kgen.read %x[%t, %n : i64, !ids] : memref<?x9xf32> -> !row
  // CHECK: kgen.write %[[X]] to %arg1[%n : {{.*}} -> memref<9xf32>
  kgen.write %0 to %y[%n : !ids] : !row -> memref<9xf32>
  // CHECK: kgen.read %arg2[] : memref<f32> -> tensor<f32, #kgen.over<>>
  %1 = kgen.read %one[] : memref<f32> -> tensor<f32, #kgen.over<>>
}

// CHECK-LABEL: @reductions
kgen.kernel @reductions(%x: !row, %c: !flags, %top: tensor<f32, #kgen.over<>>, %fill: f32, %i: i64) {
  %n = kgen.iota : !ids
  // CHECK: kgen.mask %arg0 : {{.*}} if(%arg1 : {{.*}}) along(%n : {{.*}}) else %arg3 : f32 -> tensor<9xf32
  %0 = kgen.mask %x : !row if(%c : !flags) along(%n : !ids) else %fill : f32 -> !row
  // CHECK: kgen.mask %arg3 : f32 else %arg3 : f32 -> tensor<9xf32
  %1 = kgen.mask %fill : f32 else %fill : f32 -> !row
  // CHECK: kgen.centre %arg0 by %arg2 rate 2.0
  %2 = kgen.centre %x by %top rate 2.0 : !row, tensor<f32, #kgen.over<>>
  scf.for %j = %i to %i step %i : i64 {
    // CHECK: kgen.skip_unless %arg1 : tensor<9xi1
    kgen.skip_unless %c : !flags
  }
}
