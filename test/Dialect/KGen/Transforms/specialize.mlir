// RUN: kgen-opt %s -split-input-file -kgen-specialize -verify-diagnostics | FileCheck %s

// CHECK-LABEL: "fixed_axes"
// CHECK-NOT: axis
// CHECK: %[[HALF:.*]] = arith.constant 4 : i64
// CHECK-NOT: kgen.same_size
// CHECK: kgen.input "x"[%{{.*}}] : tensor<8xf32>
// CHECK-NOT: "unused"
// CHECK: kgen.statement "y" ["p"] in[%[[HALF]]] : tensor<4xf32>
// CHECK: kgen.load %x[%p] : tensor<8xf32>
kgen.operator "fixed_axes" {
  %K = kgen.axis "K" = 8
  %L = kgen.axis "L" = 8
  %c2 = arith.constant 2 : i64
  %0 = kgen.floordiv %K, %c2 : i64
  %P = kgen.derived_axis "P" = %0
  kgen.same_size %K, %L, "they"
  %x = kgen.input "x" [%K] : tensor<?xf32>
  %unused = kgen.statement "unused" [] in [] : tensor<i64> {
    kgen.yield %K : i64
  }
  %y = kgen.statement "y" ["p"] in [%P] : tensor<?xf32> {
  ^bb0(%p: i64):
    %1 = kgen.load %x[%p] {guarded} : tensor<?xf32>
    kgen.yield %1 : f32
  }
  kgen.output "y" = %y : tensor<?xf32>
}

// -----

// CHECK-LABEL: "dynamic_axis"
// CHECK: %M = kgen.axis "M" = 3 dynamic
// CHECK: %[[SUM:.*]] = arith.addi %M, %[[K:.*]] : i64
// CHECK: kgen.input "x"[%[[SUM]], %[[K]]] : tensor<?x8xf32>
// CHECK: kgen.input "w"[%[[SUM]]] : tensor<?xf32>
kgen.operator "dynamic_axis" {
  %M = kgen.axis "M" = 3 dynamic
  %K = kgen.axis "K" = 8
  %L = kgen.axis "L" = 8
  %0 = arith.addi %M, %K : i64
  %1 = arith.addi %L, %M : i64
  %x = kgen.input "x" [%0, %K] : tensor<?x?xf32>
  %w = kgen.input "w" [%1] : tensor<?xf32>
}

// -----

kgen.operator "negative" {
  // expected-error @below {{axis 'N' is negative: -1}}
  %N = kgen.axis "N" = -1
}

// -----

kgen.operator "zero_divisor" {
  %N = kgen.axis "N" = 0
  %0 = kgen.floordiv %N, %N : i64
  %1 = arith.addi %0, %N : i64
  // expected-error @below {{cannot compute axis 'P': a size divides by zero}}
  %P = kgen.derived_axis "P" = %1
}

// -----

kgen.operator "size_overflows" {
  %N = kgen.axis "N" = 4294967296
  %0 = arith.muli %N, %N : i64
  // expected-error @below {{cannot compute dimension 0 of 'x': a size overflows}}
  %x = kgen.input "x" [%0] : tensor<?xf32>
}

// -----

kgen.operator "count_overflows" {
  %N = kgen.axis "N" = 4294967296
  // expected-error @below {{'x' is too large}}
  %x = kgen.input "x" [%N, %N] : tensor<?x?xf32>
}

// -----

kgen.operator "sizes_differ" {
  %S = kgen.axis "S" = 2
  %L = kgen.axis "L" = 3
  // expected-error @below {{two rows, whose sizes differ: 2 and 3}}
  kgen.same_size %S, %L, "two rows"
}

// -----

kgen.operator "type_differs" {
  %N = kgen.axis "N" = 2
  // expected-error @below {{dimension 0 of 'x' is 2, but its type says 3}}
  %x = kgen.input "x" [%N] : tensor<3xf32>
}

// -----

kgen.operator "size_from_data" {
  %n = kgen.scalar "n" : i64
  // expected-error @below {{dimension 0 of 'x' must be an expression of axes}}
  %x = kgen.input "x" [%n] : tensor<?xf32>
}
