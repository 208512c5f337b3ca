// RUN: kgen-opt %s -kgen-expand-scalars | FileCheck %s --check-prefixes=CHECK,CPU
// RUN: kgen-opt %s -kgen-expand-scalars=gpu | FileCheck %s --check-prefixes=CHECK,GPU
// The values themselves are checked in unit/CompilerTest.cpp.

// CHECK-LABEL: @pair_to_bf16
// CPU-NOT: arith.truncf
// CPU: arith.bitcast {{.*}} : vector<2xi16> to vector<2xbf16>
// GPU-NEXT: arith.truncf %arg0 : vector<2xf32> to vector<2xbf16>
llvm.func @pair_to_bf16(%x: vector<2xf32>) -> vector<2xbf16> {
  %0 = kgen.convert %x : vector<2xf32> to vector<2xbf16>
  llvm.return %0 : vector<2xbf16>
}

// CHECK-LABEL: @unsigned_saturates
// CHECK: "llvm.fptoui.sat"(%arg0) : (f32) -> i8
// CHECK: arith.extui {{.*}} : i8 to i32
llvm.func @unsigned_saturates(%x: f32) -> i32 {
  %0 = kgen.convert %x : f32 to ui8
  %1 = kgen.convert %0 : ui8 to i32
  llvm.return %1 : i32
}

// CHECK-LABEL: @tf32_rounds_nothing
// CHECK: llvm.return %arg0
llvm.func @tf32_rounds_nothing(%x: f64) -> f64 {
  %0 = kgen.convert %x : f64 to tf32
  %1 = kgen.convert %0 : tf32 to f64
  llvm.return %1 : f64
}

// CHECK-LABEL: @power_of_two_is_a_shift
// CHECK-NOT: arith.divsi
// CHECK: %[[Q:.*]] = arith.shrsi %arg0, %c3_i64
// CHECK: llvm.return %[[Q]]
llvm.func @power_of_two_is_a_shift(%x: i64) -> i64 {
  %c8 = arith.constant 8 : i64
  %0 = kgen.floordiv %x, %c8 : i64
  llvm.return %0 : i64
}
