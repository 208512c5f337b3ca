// RUN: kgen-opt %s -convert-linalg-to-tile -verify-diagnostics

kgen.kernel @untiled() {
  // expected-error @below {{must be tiled first}}
  %n = kgen.iota : tensor<8xi64, #kgen.over<n>>
}
