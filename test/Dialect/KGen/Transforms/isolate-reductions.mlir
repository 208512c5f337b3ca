// RUN: kgen-opt %s -split-input-file -verify-diagnostics -kgen-isolate-reductions | FileCheck %s

// CHECK-LABEL: "ignores_an_index"
// CHECK: %[[SUM:.*]] = kgen.statement "sum" ["t"] {{.*}} tensor<3xf64>
// CHECK: kgen.reduce sum
// CHECK: kgen.statement "y"
// CHECK-NOT: kgen.reduce
// CHECK: kgen.load %[[SUM]][%t]
kgen.operator "ignores_an_index" {
  %T = arith.constant 3 : i64
  %N = arith.constant 5 : i64
  %x = kgen.input "x" [%T, %N] : tensor<3x5xf64>
  %y = kgen.statement "y" ["t", "n"] in [%T, %N] : tensor<3x5xf64> {
  ^bb0(%t: i64, %n: i64):
    %s = kgen.reduce sum ["j"] in [%N] : f64 {
    ^bb0(%j: i64):
      %0 = kgen.load %x[%t, %j] : tensor<3x5xf64>
      kgen.yield %0 : f64
    }
    kgen.yield %s : f64
  }
  kgen.output "y" = %y : tensor<3x5xf64>
}

// -----

// CHECK-LABEL: "uses_every_index"
// CHECK-NOT: kgen.statement "max"
// CHECK: kgen.statement "y"
// CHECK: kgen.reduce max
kgen.operator "uses_every_index" {
  %N = arith.constant 5 : i64
  %y = kgen.statement "y" ["n"] in [%N] : tensor<5xi64> {
  ^bb0(%n: i64):
    %twice = arith.addi %n, %n : i64
    %s = kgen.reduce max ["j"] in [%N] : i64 {
    ^bb0(%j: i64):
      %0 = arith.muli %twice, %j : i64
      kgen.yield %0 : i64
    }
    kgen.yield %s : i64
  }
  kgen.output "y" = %y : tensor<5xi64>
}

// -----

// CHECK-LABEL: "long"
// CHECK: kgen.statement "sum" ["part"] {{.*}} tensor<1000xi64>
// CHECK: kgen.reduce sum ["term"]
// CHECK: kgen.statement "y"
// CHECK: kgen.reduce sum ["part"]
kgen.operator "long" {
  %N = arith.constant 1000000 : i64
  %y = kgen.statement "y" [] in [] : tensor<i64> {
    %s = kgen.reduce sum ["j"] in [%N] : i64 {
    ^bb0(%j: i64):
      kgen.yield %j : i64
    }
    kgen.yield %s : i64
  }
  kgen.output "y" = %y : tensor<i64>
}

// -----

kgen.operator "dynamic" {
  %N = kgen.axis "N" = 5 dynamic
  // expected-error @below {{has a range that is no constant}}
  %y = kgen.statement "y" ["n"] in [%N] : tensor<?xi64> {
  ^bb0(%n: i64):
    kgen.yield %n : i64
  }
  kgen.output "y" = %y : tensor<?xi64>
}
