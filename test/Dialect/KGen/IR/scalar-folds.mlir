// RUN: kgen-opt %s -canonicalize | FileCheck %s

// CHECK-LABEL: @float8_saturates(
// CHECK-NEXT: constant -4.480000e+02
func.func @float8_saturates() -> f8E4M3FN {
  %c = arith.constant -1.0e3 : f32
  %r = kgen.convert %c : f32 to f8E4M3FN
  return %r : f8E4M3FN
}

// CHECK-LABEL: @float8_infinity_saturates(
// CHECK-NEXT: constant 5.734400e+04
func.func @float8_infinity_saturates() -> f8E5M2 {
  %c = arith.constant 0x7F800000 : f32
  %r = kgen.convert %c : f32 to f8E5M2
  return %r : f8E5M2
}

// CHECK-LABEL: @half_overflows(
// CHECK-NEXT: constant 0x7C00
func.func @half_overflows() -> f16 {
  %c = arith.constant 1.0e6 : f32
  %r = kgen.convert %c : f32 to f16
  return %r : f16
}

// CHECK-LABEL: @integer_saturates(
// CHECK-NEXT: constant -2147483648
func.func @integer_saturates() -> i32 {
  %c = arith.constant -1.0e30 : f64
  %r = kgen.convert %c : f64 to i32
  return %r : i32
}

// CHECK-LABEL: @true_is_one(
// CHECK-NEXT: constant 1 :
func.func @true_is_one() -> i64 {
  %c = arith.constant true
  %r = kgen.convert %c : i1 to i64
  return %r : i64
}

// CHECK-LABEL: @even_is_true(
// CHECK-NEXT: constant true
func.func @even_is_true() -> i1 {
  %c = arith.constant 2 : i64
  %r = kgen.convert %c : i64 to i1
  return %r : i1
}

// CHECK-LABEL: @splat(
// CHECK-NEXT: constant dense<2>
func.func @splat() -> vector<4xi8> {
  %c = arith.constant dense<2.9> : vector<4xf32>
  %r = kgen.convert %c : vector<4xf32> to vector<4xi8>
  return %r : vector<4xi8>
}

// CHECK-LABEL: @exact_float_trip(
// CHECK-NEXT: return %arg0
func.func @exact_float_trip(%x: tensor<4xbf16>) -> tensor<4xbf16> {
  %0 = kgen.convert %x : tensor<4xbf16> to tensor<4xf32>
  %r = kgen.convert %0 : tensor<4xf32> to tensor<4xbf16>
  return %r : tensor<4xbf16>
}

// CHECK-LABEL: @exact_integer_trip(
// CHECK-NEXT: return %arg0
func.func @exact_integer_trip(%x: i16) -> i16 {
  %0 = kgen.convert %x : i16 to f32
  %r = kgen.convert %0 : f32 to i16
  return %r : i16
}

// CHECK-LABEL: @trip_loses_range(
// CHECK-NEXT: kgen.convert
func.func @trip_loses_range(%x: bf16) -> bf16 {
  %0 = kgen.convert %x : bf16 to f16
  %r = kgen.convert %0 : f16 to bf16
  return %r : bf16
}

// CHECK-LABEL: @trip_loses_digits(
// CHECK-NEXT: kgen.convert
func.func @trip_loses_digits(%x: i32) -> i32 {
  %0 = kgen.convert %x : i32 to f32
  %r = kgen.convert %0 : f32 to i32
  return %r : i32
}

// CHECK-LABEL: @trip_through_tf32(
// CHECK-NEXT: kgen.convert
func.func @trip_through_tf32(%x: f32) -> f32 {
  %0 = kgen.convert %x : f32 to tf32
  %r = kgen.convert %0 : tf32 to f32
  return %r : f32
}

// CHECK-LABEL: @trip_loses_infinity(
// CHECK-NEXT: kgen.convert
func.func @trip_loses_infinity(%x: f8E5M2) -> f8E5M2 {
  %0 = kgen.convert %x : f8E5M2 to f32
  %r = kgen.convert %0 : f32 to f8E5M2
  return %r : f8E5M2
}

// CHECK-LABEL: @quotient_wraps(
// CHECK-NEXT: constant -128
func.func @quotient_wraps() -> i8 {
  %a = arith.constant -128 : i8
  %b = arith.constant -1 : i8
  %r = kgen.floordiv %a, %b : i8
  return %r : i8
}

// CHECK-LABEL: @splat_remainder(
// CHECK-NEXT: constant dense<3>
func.func @splat_remainder() -> tensor<2xi64> {
  %a = arith.constant dense<-9> : tensor<2xi64>
  %b = arith.constant dense<4> : tensor<2xi64>
  %r = kgen.mod %a, %b : tensor<2xi64>
  return %r : tensor<2xi64>
}

// CHECK-LABEL: @divide_by_one(
// CHECK-NEXT: return %arg0
func.func @divide_by_one(%a: i64) -> i64 {
  %b = arith.constant 1 : i64
  %r = kgen.floordiv %a, %b : i64
  return %r : i64
}

// CHECK-LABEL: @remainder_of_one(
// CHECK-NEXT: constant 0
func.func @remainder_of_one(%a: i64) -> i64 {
  %b = arith.constant 1 : i64
  %r = kgen.mod %a, %b : i64
  return %r : i64
}

// CHECK-LABEL: @divide_by_zero(
// CHECK-NEXT: constant dense<0>
func.func @divide_by_zero(%a: vector<2xi32>) -> vector<2xi32> {
  %b = arith.constant dense<0> : vector<2xi32>
  %r = kgen.floordiv %a, %b : vector<2xi32>
  return %r : vector<2xi32>
}
