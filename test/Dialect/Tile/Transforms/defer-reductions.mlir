// RUN: kgen-opt %s -mlir-print-local-scope -pass-pipeline='builtin.module(kgen.kernel(tile-defer-reductions))' | FileCheck %s

!spread = tensor<128xf32, #tile.layout<n = [thread 32 by 1, reg 4]>>
!plain = tensor<128xf32, #kgen.over<n>>

// CHECK-LABEL: @a_state_for_each_thread
// CHECK: %[[PARTS:.*]] = scf.for {{.*}} -> (tensor<32xf32, #tile.layout<n = [thread 32 by 1]>>)
// CHECK: scf.yield
// CHECK: %[[SUM:.*]] = tile.reduce %[[PARTS]] {{.*}} : f32
// CHECK: tile.store %[[SUM]]
kgen.kernel @a_state_for_each_thread(%x: !spread, %y: memref<f32>, %i: i64) {
  %zero = arith.constant 0.0 : f32
  %sum = scf.for %j = %i to %i step %i iter_args(%state = %zero) -> f32 : i64 {
    %0 = tile.reduce %x : !spread into %state : f32 {
    ^bb0(%a: f32, %b: f32):
      %1 = arith.addf %a, %b : f32
      tile.yield %1 : f32
    }
    scf.yield %0 : f32
  }
  tile.store %sum to %y[] in_bounds [] : f32 -> memref<f32>
}

// Without a layout each element has a state, which is rescaled like the whole.
// CHECK-LABEL: @rescaled_sum
// CHECK: %[[PARTS:.*]] = scf.for {{.*}} -> (tensor<128xf32
// CHECK: arith.mulf {{.*}} : tensor<128xf32
// CHECK: tile.reduce %[[PARTS]]
kgen.kernel @rescaled_sum(%x: !plain, %scale: f32, %i: i64) {
  %zero = arith.constant 0.0 : f32
  %sum = scf.for %j = %i to %i step %i iter_args(%state = %zero) -> f32 : i64 {
    %scaled = arith.mulf %state, %scale : f32
    %0 = tile.reduce %x : !plain into %scaled : f32 {
    ^bb0(%a: f32, %b: f32):
      %1 = arith.addf %a, %b : f32
      tile.yield %1 : f32
    }
    scf.yield %0 : f32
  }
}

// CHECK-LABEL: @state_is_read_in_the_loop
// CHECK: scf.for {{.*}} -> (f32)
kgen.kernel @state_is_read_in_the_loop(%x: !spread, %y: memref<f32>, %i: i64) {
  %zero = arith.constant 0.0 : f32
  %sum = scf.for %j = %i to %i step %i iter_args(%state = %zero) -> f32 : i64 {
    %0 = tile.reduce %x : !spread into %state : f32 {
    ^bb0(%a: f32, %b: f32):
      %1 = arith.addf %a, %b : f32
      tile.yield %1 : f32
    }
    tile.store %0 to %y[] in_bounds [] : f32 -> memref<f32>
    scf.yield %0 : f32
  }
}
