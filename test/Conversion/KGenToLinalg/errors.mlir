// RUN: kgen-opt %s -convert-kgen-to-linalg -verify-diagnostics

kgen.operator "no_kernels_formed" {
  %N = arith.constant 8 : i64
  // expected-error @below {{is an output that no kernel stores; run kgen-form-kernels first}}
  %y = kgen.statement "y" ["n"] in [%N] : tensor<8xi64> {
  ^bb0(%n: i64):
    kgen.yield %n : i64
  }
  kgen.output "y" = %y : tensor<8xi64>
}
