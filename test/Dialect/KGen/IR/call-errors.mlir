// RUN: kgen-opt %s -split-input-file -verify-diagnostics

kgen.operator "unknown_name" {
  // expected-error @below {{names no input or output}}
  kgen.view "x" order [0]
}

// -----

kgen.operator "repeated_dimension" {
  %c4 = arith.constant 4 : i64
  %x = kgen.input "x" [%c4, %c4] : tensor<4x4xf32>
  // expected-error @below {{needs a place in the order, and any stride, for each of 2 dimensions}}
  kgen.view "x" order [1, 1]
}

// -----

kgen.operator "broadcast_outside" {
  %c4 = arith.constant 4 : i64
  %x = kgen.input "x" [%c4] : tensor<4xf32>
  // expected-error @below {{may broadcast only the dimensions of a pure input}}
  kgen.view "x" order [0] broadcast [1]
}
