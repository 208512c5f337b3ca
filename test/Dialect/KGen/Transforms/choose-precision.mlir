// RUN: kgen-opt %s -kgen-choose-precision | FileCheck %s

// CHECK-LABEL: "narrowed"
// CHECK: %[[TENTH:.*]] = arith.constant 1.000000e-01 : f32
// CHECK: kgen.statement "h" [] in[] : tensor<f32>
// CHECK-NEXT: kgen.convert %a : f16 to f32
// CHECK-NEXT: arith.mulf %{{.*}}, %[[TENTH]] : f32
// CHECK: %[[H:.*]] = kgen.load %h[] : tensor<f32>
// CHECK-NEXT: kgen.yield %[[H]] : f32
kgen.operator "narrowed" {
  %a = kgen.scalar "a" : f16
  %h = kgen.statement "h" [] in [] : tensor<f64> {
    %tenth = arith.constant 0.1 : f64
    %0 = kgen.convert %a : f16 to f64
    %1 = arith.mulf %0, %tenth : f64
    kgen.yield %1 : f64
  }
  %y = kgen.statement "y" [] in [] : tensor<f32> {
    %0 = kgen.load %h[] : tensor<f64>
    %1 = kgen.convert %0 : f64 to f32
    kgen.yield %1 : f32
  }
  kgen.output "y" = %y : tensor<f32>
}

// CHECK-LABEL: "float64_scalar"
// CHECK: kgen.scalar "a" : f64
kgen.operator "float64_scalar" {
  %a = kgen.scalar "a" : f64
}

// CHECK-LABEL: "float64_input"
// CHECK: kgen.input "x"[] : tensor<f64>
kgen.operator "float64_input" {
  %x = kgen.input "x" [] : tensor<f64>
}

// CHECK-LABEL: "float64_output"
// CHECK: arith.constant 1.000000e-01 : f64
kgen.operator "float64_output" {
  %y = kgen.statement "y" [] in [] : tensor<f64> {
    %tenth = arith.constant 0.1 : f64
    kgen.yield %tenth : f64
  }
  kgen.output "y" = %y : tensor<f64>
}

// CHECK-LABEL: "float64_cast"
// CHECK: math.exp %{{.*}} : f64
kgen.operator "float64_cast" attributes {float64} {
  %a = kgen.scalar "a" : f32
  %y = kgen.statement "y" [] in [] : tensor<f32> {
    %0 = kgen.convert %a : f32 to f64
    %1 = math.exp %0 : f64
    %2 = kgen.convert %1 : f64 to f32
    kgen.yield %2 : f32
  }
  kgen.output "y" = %y : tensor<f32>
}
