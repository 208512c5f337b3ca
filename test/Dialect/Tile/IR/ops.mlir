// RUN: kgen-opt %s | kgen-opt -mlir-print-op-generic | kgen-opt -mlir-print-local-scope | FileCheck %s

!ids = tensor<64xi64, #kgen.over<n>>
!row = tensor<64xf32, #kgen.over<n>>

// CHECK-LABEL: @choices
// CHECK-SAME: tile.layout = #tile.layout<m = [thread 4 by 32, reg 2], "n 2" = []>
// CHECK-SAME: tile.tensor_cores = #tile.tensor_cores<rows = "m", warpgroups = 2, stages = 4, ping_pong = true>
// CHECK-SAME: tile.work = #tile.work<blocks = 132, dim = "m", band = 8, cluster = 2, descending = true>
kgen.kernel @choices() attributes {
  tile.layout = #tile.layout<m = [thread 4 by 32, reg 2], "n 2" = []>,
  tile.tensor_cores = #tile.tensor_cores<rows = "m", warpgroups = 2, stages = 4, ping_pong = true>,
  tile.work = #tile.work<blocks = 132, dim = "m", band = 8, cluster = 2, descending = true>} {}

// CHECK-LABEL: @values
kgen.kernel @values(%x: memref<8x100xf32>, %y: memref<f32>, %zero: f32) {
  // CHECK: %[[T:.*]] = tile.block_id of 8
  %t = tile.block_id of 8
  // CHECK: %[[RANK:.*]] = tile.cluster_rank of 2
  %rank = tile.cluster_rank of 2
  // CHECK: %[[N:.*]] = tile.iota %[[RANK]] : i64 -> tensor<64xi64, #kgen.over<n>>
  %n = tile.iota %rank : i64 -> !ids
  // CHECK: tile.broadcast %arg2 : f32 -> tensor<64xf32
  %zeros = tile.broadcast %zero : f32 -> !row
  // CHECK: %[[X:.*]] = tile.load %arg0[%[[T]], %[[N]] : {{.*}}] in_bounds [true, false]
  %0 = tile.load %x[%t, %n : i64, !ids] in_bounds [true, false] : memref<8x100xf32> -> !row
  // CHECK: %[[SUM:.*]] = tile.reduce %[[X]] : {{.*}} into %arg2 : f32 {
  // CHECK: tile.yield
  %sum = tile.reduce %0 : !row into %zero : f32 {
  ^bb0(%a: f32, %b: f32):
    %1 = arith.addf %a, %b : f32
    tile.yield %1 : f32
  }
  // CHECK: tile.store %[[SUM]] to %arg1[] in_bounds [] : f32 -> memref<f32>
  tile.store %sum to %y[] in_bounds [] : f32 -> memref<f32>
}

!lhs = !tile.shared<"m" 64 by "k" 64 of f16>
!rhs = !tile.shared<"n" 8 by "k" 64 of f16>
!ring = !tile.ring<3 of !lhs, !rhs>
!operand = tensor<8x64xf16, #kgen.over<n, k>>
!sums = tensor<64x8xf32, #kgen.over<m, n>>

// CHECK-LABEL: @pipeline
kgen.kernel @pipeline(%x: memref<64x64xf16>, %y: memref<64x8xf32>, %w: !operand, %zeros: !sums, %i: i64) {
  // CHECK: %[[RING:.*]] = tile.ring multicast : !tile.ring<3 of !tile.shared<"m" 64 by "k" 64 of f16>, !tile.shared<"n" 8
  %ring = tile.ring multicast : !ring
  // CHECK: tile.roles producer threads 128 registers 40 {
  tile.roles producer threads 128 registers 40 {
    // CHECK: %[[SLOT:.*]]:2 = tile.acquire %[[RING]]
    %a, %b = tile.acquire %ring : !ring
    // CHECK: tile.copy_async %arg0[%arg4, %arg4] outer 0 to %[[SLOT]]#0 multicast
    tile.copy_async %x[%i, %i] outer 0 to %a multicast : memref<64x64xf16> -> !lhs
    // CHECK: tile.stash %arg2 to %[[SLOT]]#1[%arg4]
    tile.stash %w to %b[%i] : !operand -> !rhs
    // CHECK: tile.release %[[RING]] keep 0
    tile.release %ring keep 0 : !ring
  // CHECK: } consumers 2 registers 232 ping_pong {
  } consumers 2 registers 232 ping_pong {
    // CHECK-NEXT: tile.consumer_id
    // CHECK-NEXT: tile.skip %[[RING]]
    // CHECK-NEXT: tile.await_turn
    // CHECK-NEXT: tile.pass_turn
    %id = tile.consumer_id
    tile.skip %ring : !ring
    tile.await_turn
    tile.pass_turn
    %a, %b = tile.acquire %ring : !ring
    // CHECK: %[[PRODUCT:.*]] = tile.mma %{{.*}}#0, %{{.*}}#1 into %arg3
    %0 = tile.mma %a, %b into %zeros : !lhs, !rhs -> !sums
    // CHECK: tile.mma_wait pending 1{{$}}
    tile.mma_wait pending 1
    // CHECK: %[[DONE:.*]] = tile.mma_wait pending 0 of %[[PRODUCT]]
    %1 = tile.mma_wait pending 0 of %0 : !sums
    // CHECK: tile.store_async %[[DONE]] rows "m" to %arg1[%arg4, %arg4] outer 0
    tile.store_async %1 rows "m" to %y[%i, %i] outer 0 : !sums -> memref<64x8xf32>
  }
}
