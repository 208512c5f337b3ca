// RUN: kgen-opt %s -kgen-call-math-library | FileCheck %s -DPREFIX=
// RUN: kgen-opt %s -kgen-call-math-library=gpu | FileCheck %s -DPREFIX=__nv_

// CHECK-LABEL: @one_call_for_each_element
// CHECK-COUNT-2: llvm.call @[[PREFIX]]sinf(
// CHECK: vector.from_elements
llvm.func @one_call_for_each_element(%x: vector<2xf32>) -> vector<2xf32> {
  %0 = math.sin %x : vector<2xf32>
  llvm.return %0 : vector<2xf32>
}

// CHECK-LABEL: @instructions_need_no_call
// CHECK-NEXT: llvm.call @[[PREFIX]]pow(%arg0, %arg0)
// CHECK-NEXT: math.floor
llvm.func @instructions_need_no_call(%x: f64) -> f64 {
  %0 = math.powf %x, %x : f64
  %1 = math.floor %0 : f64
  llvm.return %1 : f64
}
