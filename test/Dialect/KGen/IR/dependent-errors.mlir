// RUN: kgen-opt %s -split-input-file -verify-diagnostics

kgen.operator "send_without_scatter" {
  %N = arith.constant 4 : i64
  %x = kgen.input "x" [%N] : tensor<4xi64>
  %s = kgen.statement "s" ["n"] in [%N] : tensor<4xi64> {
  ^bb0(%n: i64):
    // expected-error @below {{must be what a scatter's statement yields}}
    %0 = kgen.send %n to [%n] : i64
    kgen.yield %0 : i64
  }
}

// -----

kgen.operator "scatter_without_send" {
  %N = arith.constant 4 : i64
  %x = kgen.input "x" [%N] : tensor<4xi64>
  %s = kgen.statement "s" ["n"] in [%N] : tensor<4xi64> {
  ^bb0(%n: i64):
    kgen.yield %n : i64
  }
  // expected-error @below {{needs a statement of its own that yields a kgen.send}}
  %y = kgen.scatter assign %s into %x : tensor<4xi64>, tensor<4xi64>
  kgen.output "x" = %y : tensor<4xi64>
}

// -----

kgen.operator "wrong_rank" {
  %N = arith.constant 4 : i64
  %x = kgen.input "x" [%N] : tensor<4xi64>
  %s = kgen.statement "s" ["n"] in [%N] : tensor<4xi64> {
  ^bb0(%n: i64):
    %0 = kgen.send %n to [%n, %n] : i64
    kgen.yield %0 : i64
  }
  // expected-error @below {{sends to 2 subscripts}}
  %y = kgen.scatter assign %s into %x : tensor<4xi64>, tensor<4xi64>
  kgen.output "x" = %y : tensor<4xi64>
}

// -----

kgen.operator "wrong_kind" {
  %N = arith.constant 4 : i64
  %x = kgen.input "x" [%N] : tensor<4xi64>
  %s = kgen.statement "s" ["n"] in [%N] : tensor<4xi64> {
  ^bb0(%n: i64):
    %0 = kgen.send %n to [%n] : i64
    kgen.yield %0 : i64
  }
  // expected-error @below {{cannot 'addf' 'i64' into 'i64'}}
  %y = kgen.scatter addf %s into %x : tensor<4xi64>, tensor<4xi64>
  kgen.output "x" = %y : tensor<4xi64>
}

// -----

kgen.operator "reads_base" {
  %N = arith.constant 4 : i64
  %x = kgen.input "x" [%N] : tensor<4xi64>
  %s = kgen.statement "s" ["n"] in [%N] : tensor<4xi64> {
  ^bb0(%n: i64):
    // expected-note @below {{here}}
    %old = kgen.load %x[%n] : tensor<4xi64>
    %0 = kgen.send %old to [%n] : i64
    kgen.yield %0 : i64
  }
  // expected-error @below {{overwrites its base, which is still needed}}
  %y = kgen.scatter assign %s into %x : tensor<4xi64>, tensor<4xi64>
  kgen.output "x" = %y : tensor<4xi64>
}

// -----

kgen.operator "changes_input" {
  %N = arith.constant 4 : i64
  %x = kgen.input "x" [%N] : tensor<4xi64>
  %s = kgen.statement "s" ["n"] in [%N] : tensor<4xi64> {
  ^bb0(%n: i64):
    %0 = kgen.send %n to [%n] : i64
    kgen.yield %0 : i64
  }
  // expected-error @below {{changes the input 'x'}}
  %y = kgen.scatter assign %s into %x : tensor<4xi64>, tensor<4xi64>
}

// -----

kgen.operator "scatters_into_order" {
  %N = arith.constant 4 : i64
  %x = kgen.input "x" [%N] : tensor<4xi64>
  %s = kgen.statement "s" ["n"] in [%N] : tensor<4xi64> {
  ^bb0(%n: i64):
    %0 = kgen.send %n to [%n] : i64
    kgen.yield %0 : i64
  }
  %o = kgen.argsort "o" %x : tensor<4xi64> -> tensor<4xi64>
  // expected-error @below {{needs an input, a statement or new memory}}
  %y = kgen.scatter assign %s into %o : tensor<4xi64>, tensor<4xi64>
}

// -----

kgen.operator "step_is_no_index" {
  %N = arith.constant 4 : i64
  %x = kgen.input "x" [%N] : tensor<4xi64>
  %s = kgen.statement "s" ["n"] in [%N] : tensor<4xi64> {
  ^bb0(%n: i64):
    // expected-error @below {{must step along an index}}
    %0 = kgen.earlier [%n] before %N : i64
    kgen.yield %0 : i64
  }
}

// -----

kgen.operator "other_element" {
  %N = arith.constant 4 : i64
  %x = kgen.input "x" [%N] : tensor<4xi64>
  %s = kgen.statement "s" ["n"] in [%N] : tensor<4xi64> {
  ^bb0(%n: i64):
    // expected-error @below {{must read an element of}}
    %0 = kgen.earlier [%n] before %n : f32
    kgen.yield %n : i64
  }
}

// -----

kgen.operator "other_shape" {
  %N = arith.constant 4 : i64
  %x = kgen.input "x" [%N] : tensor<4xi64>
  // expected-error @below {{needs operands of its result's shape}}
  %o = kgen.argsort "o" %x : tensor<4xi64> -> tensor<3xi64>
}
