// RUN: kgen-opt %s -kgen-sample-outputs=limit=4 | FileCheck %s
// RUN: not kgen-opt %s -kgen-sample-outputs=limit=0 2>&1 | FileCheck %s --check-prefix=ZERO
// ZERO: a sample needs a positive limit

// Rows are read only where they are sampled, but columns are reduced.
// CHECK: %[[ROWS:[a-z.0-9]+]] = kgen.input "sample.of.70"{{.*}} tensor<4xi64>
// CHECK: kgen.statement "e" {{.*}} tensor<4x90xi64>
// CHECK: %[[ROW:.*]] = kgen.load %[[ROWS]][%t]
// CHECK: arith.muli %[[ROW]], %n
// CHECK: kgen.statement "y" {{.*}} tensor<4xi64>
// CHECK: kgen.load %e[%t, %j]
kgen.operator "rows" {
  %T = arith.constant 70 : i64
  %N = arith.constant 90 : i64
  %e = kgen.statement "e" ["t", "n"] in [%T, %N] : tensor<70x90xi64> {
  ^bb0(%t: i64, %n: i64):
    %0 = arith.muli %t, %n : i64
    kgen.yield %0 : i64
  }
  %y = kgen.statement "y" ["t"] in [%T] : tensor<70xi64> {
  ^bb0(%t: i64):
    %s = kgen.reduce sum ["j"] in [%N] : i64 {
    ^bb0(%j: i64):
      %0 = kgen.load %e[%t, %j] : tensor<70x90xi64>
      kgen.yield %0 : i64
    }
    kgen.yield %s : i64
  }
  kgen.output "y" = %y : tensor<70xi64>
}

// A shifted read needs positions outside the sample.
// CHECK-LABEL: "shifted"
// CHECK: kgen.statement "e" {{.*}} tensor<70xi64>
// CHECK: kgen.statement "y" {{.*}} tensor<4xi64>
kgen.operator "shifted" {
  %one = arith.constant 1 : i64
  %T = arith.constant 70 : i64
  %e = kgen.statement "e" ["t"] in [%T] : tensor<70xi64> {
  ^bb0(%t: i64):
    kgen.yield %t : i64
  }
  %y = kgen.statement "y" ["t"] in [%T] : tensor<70xi64> {
  ^bb0(%t: i64):
    %0 = arith.subi %t, %one : i64
    %1 = kgen.load %e[%0] : tensor<70xi64>
    kgen.yield %1 : i64
  }
  kgen.output "y" = %y : tensor<70xi64>
}
