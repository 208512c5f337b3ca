// RUN: kgen-opt %s -kgen-approximate-math | FileCheck %s --check-prefixes=CHECK,CPU
// RUN: kgen-opt %s -kgen-approximate-math=gpu | FileCheck %s --check-prefixes=CHECK,GPU
// The accuracy is checked in unit/CompilerTest.cpp.

// CHECK-LABEL: @exp
// CPU: math.fma {{.*}} : vector<2xf32>
// GPU-COUNT-2: "llvm.nvvm.ex2.approx.ftz"({{.*}}) : (f32) -> f32
// CHECK-NOT: math.exp
llvm.func @exp(%x: vector<2xf32>) -> vector<2xf32> {
  %0 = math.exp %x : vector<2xf32>
  llvm.return %0 : vector<2xf32>
}

// CHECK-LABEL: @float64_stays_precise
// CHECK-NEXT: math.exp %arg0 : f64
// CHECK-NEXT: arith.mulf %0, %arg0 : f64
llvm.func @float64_stays_precise(%x: f64) -> f64 {
  %0 = math.exp %x : f64
  %1 = arith.mulf %0, %x : f64
  llvm.return %1 : f64
}

// CHECK-LABEL: @sums_may_contract
// CHECK-NEXT: arith.mulf %arg0, %arg0 fastmath<contract>
// CHECK-NEXT: arith.addf %0, %arg0 fastmath<contract>
llvm.func @sums_may_contract(%x: f32) -> f32 {
  %0 = arith.mulf %x, %x : f32
  %1 = arith.addf %0, %x : f32
  llvm.return %1 : f32
}

// CHECK-LABEL: @divisions
// CPU-COUNT-4: arith.divf
// GPU: "llvm.nvvm.div.full"(%arg0, %arg1)
// GPU: "llvm.nvvm.rcp.approx.ftz.f"(%arg1)
// GPU: %[[FIFTH:.*]] = arith.constant 2.000000e-01
// GPU: %[[PRODUCT:.*]] = arith.mulf %{{.*}}, %[[FIFTH]]
// GPU: "llvm.nvvm.div.full"(%[[PRODUCT]],
llvm.func @divisions(%x: f32, %y: f32) -> f32 {
  %five = arith.constant 5.0 : f32
  %subnormal = arith.constant 1.0e-40 : f32
  %0 = arith.divf %x, %y : f32
  %1 = arith.divf %0, %y fastmath<afn> : f32
  %2 = arith.divf %1, %five : f32
  %3 = arith.divf %2, %subnormal : f32
  llvm.return %3 : f32
}

// CHECK-LABEL: @floored_quotient_stays_exact
// CHECK-NEXT: arith.divf
llvm.func @floored_quotient_stays_exact(%x: f32, %y: f32) -> f32 {
  %0 = arith.divf %x, %y : f32
  %1 = math.floor %0 : f32
  llvm.return %1 : f32
}
