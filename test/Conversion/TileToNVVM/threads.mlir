// RUN: kgen-opt %s -split-input-file -convert-tile-to-nvvm -canonicalize | FileCheck %s

// CHECK: llvm.func @launch(%{{.*}}: !llvm.ptr<1>{{.*}}, %{{.*}}: i64, %{{.*}}: i32)
// CHECK-SAME: kgen.grid = #kgen.grid<blocks = 6, threads = 64, cluster = 2>
// CHECK-SAME: nvvm.cluster_dim = array<i32: 2, 1, 1>, nvvm.kernel, nvvm.minctasm = 1 : i32, nvvm.reqntid = array<i32: 64, 1, 1>
kgen.kernel @launch(%x: memref<?x8xf32>, %gain: f32)
    attributes {grid = #kgen.grid<blocks = 6, threads = 64, cluster = 2>} {}

// -----

#layout = #tile.layout<n = [thread 32 by 1, reg 8]>
!ids = tensor<256xi64, #layout>
!row = tensor<256xf16, #layout>

// CHECK-LABEL: @aligned_run_is_one_access
// CHECK-NOT: scf.if
// CHECK: llvm.load {{.*}} -> vector<8xf16>
// CHECK-NOT: {{scf.if|llvm.load}}
// CHECK: llvm.store {{.*}} : vector<8xf16>
kgen.kernel @aligned_run_is_one_access(%x: memref<256xf16>, %y: memref<256xf16>)
    attributes {grid = #kgen.grid<blocks = 1, threads = 32>} {
  %c0 = arith.constant 0 : i64
  %n = tile.iota %c0 : i64 -> !ids
  %0 = tile.load %x[%n : !ids] in_bounds [true] : memref<256xf16> -> !row
  tile.store %0 to %y[%n : !ids] in_bounds [true] : !row -> memref<256xf16>
}

// No access may straddle the end, and each is checked.
// CHECK-LABEL: @ragged_end
// CHECK: arith.cmpi ult, %{{.*}}, %c100_i
// CHECK: scf.if
// CHECK: llvm.store {{.*}} : vector<4xf16>
kgen.kernel @ragged_end(%y: memref<100xf16>) attributes {grid = #kgen.grid<blocks = 1, threads = 32>} {
  %c0 = arith.constant 0 : i64
  %ones = arith.constant dense<1.0> : !row
  %n = tile.iota %c0 : i64 -> !ids
  tile.store %ones to %y[%n : !ids] in_bounds [false] : !row -> memref<100xf16>
}

// CHECK-LABEL: @only_one_copy_is_stored
// CHECK: arith.cmpi eq
// CHECK: scf.if
// CHECK: llvm.store
kgen.kernel @only_one_copy_is_stored(%y: memref<f32>, %value: f32)
    attributes {grid = #kgen.grid<blocks = 1, threads = 32>} {
  tile.store %value to %y[] in_bounds [] : f32 -> memref<f32>
}

// -----

!odd = tensor<256xi64, #tile.layout<n = [thread 32 by 1, reg 8]>>
!part = tensor<256xf16, #tile.layout<n = [thread 32 by 1, reg 8]>>

// Nothing proves the alignment, so it is tested.
// CHECK-LABEL: @ragged_row
// CHECK: arith.remui %{{.*}}, %c8_i64
// CHECK: llvm.store {{.*}} : vector<8xf16>
// CHECK: else
// CHECK-COUNT-8: llvm.store {{.*}} : f16
kgen.kernel @ragged_row(%y: memref<4x1237xf16>, %t: i64, %origin: i64)
    attributes {grid = #kgen.grid<blocks = 1, threads = 32>} {
  %ones = arith.constant dense<1.0> : !part
  %n = tile.iota %origin : i64 -> !odd
  tile.store %ones to %y[%t, %n : i64, !odd] in_bounds [true, false] : !part -> memref<4x1237xf16>
}

// -----

!team = tensor<128xf32, #tile.layout<n = [thread 128 by 1]>>

// Each of the four warps sends four bytes to each block.
// CHECK-LABEL: @blocks_meet_in_a_cluster
// CHECK: nvvm.mbarrier.init
// CHECK: nvvm.cluster.arrive.relaxed
// CHECK: nvvm.cluster.wait
// CHECK: nvvm.mbarrier.arrive.expect_tx %{{.*}}, %c16_i32
// CHECK: st.async
// CHECK: nvvm.mbarrier.try_wait.parity
// CHECK-COUNT-4: llvm.load {{.*}} !llvm.ptr<3>
kgen.kernel @blocks_meet_in_a_cluster(%y: memref<f32>, %zero: f32)
    attributes {grid = #kgen.grid<blocks = 2, threads = 64, cluster = 2>, tile.team_blocks = 2} {
  %x = arith.constant dense<1.0> : !team
  %sum = tile.reduce %x : !team into %zero : f32 {
  ^bb0(%a: f32, %b: f32):
    %0 = arith.addf %a, %b : f32
    tile.yield %0 : f32
  }
  tile.store %sum to %y[] in_bounds [] : f32 -> memref<f32>
}

// -----

!lanes = tensor<8xf32, #tile.layout<n = [thread 4 by 1, reg 2]>>

// CHECK-LABEL: @lanes_shuffle
// CHECK-NOT: shared_bytes
// CHECK-COUNT-2: nvvm.shfl.sync bfly
// CHECK-NOT: {{nvvm.shfl|nvvm.barrier}}
// CHECK: llvm.return
kgen.kernel @lanes_shuffle(%y: memref<f32>, %zero: f32) attributes {grid = #kgen.grid<blocks = 1, threads = 32>} {
  %x = arith.constant dense<1.0> : !lanes
  %sum = tile.reduce %x : !lanes into %zero : f32 {
  ^bb0(%a: f32, %b: f32):
    %0 = arith.addf %a, %b : f32
    tile.yield %0 : f32
  }
  tile.store %sum to %y[] in_bounds [] : f32 -> memref<f32>
}

!warps = tensor<64xf32, #tile.layout<n = [thread 64 by 1]>>

// CHECK-LABEL: @warps_meet_in_shared_memory
// CHECK-SAME: shared_bytes
// CHECK-COUNT-5: nvvm.shfl.sync bfly
// CHECK: llvm.store {{.*}} !llvm.ptr<3>
// CHECK: nvvm.barrier
// CHECK: llvm.load {{.*}} !llvm.ptr<3>
kgen.kernel @warps_meet_in_shared_memory(%y: memref<f32>, %zero: f32)
    attributes {grid = #kgen.grid<blocks = 1, threads = 64>} {
  %x = arith.constant dense<1.0> : !warps
  %sum = tile.reduce %x : !warps into %zero : f32 {
  ^bb0(%a: f32, %b: f32):
    %0 = arith.addf %a, %b : f32
    tile.yield %0 : f32
  }
  tile.store %sum to %y[] in_bounds [] : f32 -> memref<f32>
}
