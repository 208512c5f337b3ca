// RUN: kgen-opt %s -pass-pipeline='builtin.module(kgen.kernel(tile-skip-masks))' \
// RUN:   | FileCheck %s --implicit-check-not=scf.if

#many = #tile.layout<n = [reg 64]>
!ids = tensor<64xi64, #many>
!flags = tensor<64xi1, #many>
!row = tensor<64xf32, #many>

// n < 100 holds throughout if 36 - origin >= 0.
// CHECK-LABEL: @linear
// CHECK: arith.constant 36 : i64
// CHECK: scf.if
// CHECK-NEXT: scf.yield %arg0
// CHECK-NEXT: else
// CHECK-NEXT: arith.select
kgen.kernel @linear(%x: !row, %origin: i64) {
  %size = arith.constant dense<100> : !ids
  %zeros = arith.constant dense<0.0> : !row
  %n = tile.iota %origin : i64 -> !ids
  %live = arith.cmpi slt, %n, %size : !ids
  %0 = arith.select %live, %x, %zeros : !flags, !row
}

// CHECK-LABEL: @one_conjunct_is_data
// CHECK:      %[[GIVEN:.*]] = arith.select %arg2
// CHECK:      scf.if
// CHECK-NEXT:   scf.yield %[[GIVEN]]
kgen.kernel @one_conjunct_is_data(%x: !row, %origin: i64, %given: !flags) {
  %size = arith.constant dense<100> : !ids
  %zeros = arith.constant dense<0.0> : !row
  %n = tile.iota %origin : i64 -> !ids
  %inside = arith.cmpi slt, %n, %size : !ids
  %live = arith.andi %inside, %given : !flags
  %0 = arith.select %live, %x, %zeros : !flags, !row
}

#few = #tile.layout<n = [thread 32 by 1, reg 2]>

// CHECK-LABEL: @few_registers
kgen.kernel @few_registers(%x: tensor<64xf32, #few>, %origin: i64) {
  %size = arith.constant dense<100> : tensor<64xi64, #few>
  %zeros = arith.constant dense<0.0> : tensor<64xf32, #few>
  %n = tile.iota %origin : i64 -> tensor<64xi64, #few>
  %live = arith.cmpi slt, %n, %size : tensor<64xi64, #few>
  %0 = arith.select %live, %x, %zeros : tensor<64xi1, #few>, tensor<64xf32, #few>
}

#none = #kgen.over<n>

// CHECK-LABEL: @no_layout_yet
kgen.kernel @no_layout_yet(%x: tensor<64xf32, #none>, %live: tensor<64xi1, #none>) {
  %zeros = arith.constant dense<0.0> : tensor<64xf32, #none>
  %0 = arith.select %live, %x, %zeros : tensor<64xi1, #none>, tensor<64xf32, #none>
}
