// RUN: kgen-opt %s -split-input-file -verify-diagnostics --kgen-pipeline='to=schedule' \
// RUN:   --kgen-apply-schedule --kgen-update-in-place --kgen-update-in-place | FileCheck %s

// CHECK-LABEL: kgen.operator "keep"
// CHECK-NOT: kgen.alloc
// CHECK: kgen.launch @keep_0() into(%x : tensor<8xf32>)
// CHECK: kgen.kernel @keep_0(%[[X:.*]]: memref<8xf32>)
// CHECK: kgen.read %[[X]]
// CHECK: kgen.write %{{.*}} to %[[X]]
kgen.operator "keep" {
  %size = arith.constant 8 : i64
  %x = kgen.input "x" [%size] : tensor<8xf32>
  %new = kgen.statement "x" ["n"] in [%size] : tensor<8xf32> {
  ^bb0(%n: i64):
    %0 = kgen.load %x[%n] : tensor<8xf32>
    kgen.yield %0 : f32
  }
  kgen.output "x" = %new : tensor<8xf32>
}

// -----

kgen.operator "grow" {
  %size = arith.constant 8 : i64
  %more = arith.constant 9 : i64
  %x = kgen.input "x" [%size] : tensor<8xi64>
  %new = kgen.statement "x" ["n"] in [%more] : tensor<9xi64> {
  ^bb0(%n: i64):
    kgen.yield %n : i64
  }
  // expected-error @below {{updates 'x' in place, and so needs its type, 'tensor<8xi64>'}}
  kgen.output "x" = %new : tensor<9xi64>
}
