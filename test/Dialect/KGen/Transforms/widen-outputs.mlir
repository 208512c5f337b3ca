// RUN: kgen-opt %s -kgen-widen-outputs | FileCheck %s

// CHECK: %h = kgen.statement "h" {{.*}} tensor<f64>
// CHECK: kgen.yield %s : f64
// CHECK: %y = kgen.statement "y" {{.*}} tensor<i8>
// CHECK: %[[WIDE:.*]] = kgen.load %h[] : tensor<f64>
// CHECK: %[[ROUNDED:.*]] = kgen.convert %[[WIDE]] : f64 to bf16
// CHECK: kgen.convert %[[ROUNDED]] : bf16 to i8
kgen.operator "read_back" {
  %s = kgen.scalar "s" : f64
  %h = kgen.statement "h" [] in [] : tensor<bf16> {
    %0 = kgen.convert %s : f64 to bf16
    kgen.yield %0 : bf16
  }
  %y = kgen.statement "y" [] in [] : tensor<i8> {
    %0 = kgen.load %h[] : tensor<bf16>
    %1 = kgen.convert %0 : bf16 to i8
    kgen.yield %1 : i8
  }
  kgen.output "h" = %h : tensor<bf16>
  kgen.output "y" = %y : tensor<i8>
}
