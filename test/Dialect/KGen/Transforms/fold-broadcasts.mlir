// RUN: kgen-opt %s -kgen-fold-broadcasts | FileCheck %s
// RUN: not kgen-opt %s -kgen-apply-views 2>&1 | FileCheck %s --check-prefix=EARLY

// EARLY: needs kgen-fold-broadcasts and convert-kgen-to-linalg to have run

// CHECK-DAG: %[[ZERO:.*]] = arith.constant 0
// CHECK-DAG: %[[FOUR:.*]] = arith.constant 4
// CHECK: kgen.input "b"{{.*}} tensor<1xf32>
// CHECK-DAG: kgen.load %b[%[[ZERO]]]
// CHECK-DAG: %[[PAST:.*]] = kgen.floordiv %{{.*}}, %[[FOUR]]
// CHECK: kgen.load %b[%[[PAST]]]
// CHECK: kgen.view "b" order [0]{{$}}
kgen.operator "plain_and_moved" {
  %c4 = arith.constant 4 : i64
  %b = kgen.input "b" [%c4] : tensor<4xf32>
  %y = kgen.statement "y" ["n"] in [%c4] : tensor<4xf32> {
  ^bb0(%n: i64):
    %0 = kgen.load %b[%n] : tensor<4xf32>
    %1 = arith.addi %n, %n : i64
    %2 = kgen.load %b[%1] : tensor<4xf32>
    %3 = arith.addf %0, %2 : f32
    kgen.yield %3 : f32
  }
  kgen.output "y" = %y : tensor<4xf32>
  kgen.view "b" order [0] broadcast [0]
}
