// RUN: kgen-opt %s -split-input-file -verify-diagnostics

func.func @body_takes_two_states(%x: tensor<8xf32, #kgen.over<n>>, %zero: f32) {
  // expected-error @below {{needs a body that merges two states of ('f32')}}
  %0:2 = kgen.scan "n" %x : tensor<8xf32, #kgen.over<n>> from %zero : f32 {
  ^bb0(%a: f32):
    kgen.merged %a : f32
  }
  return
}

// -----

func.func @inits_keep_other_dims(%x: tensor<8xf32, #kgen.over<t>>, %zero: f32) {
  // expected-error @below {{needs inputs of one shape, and inits that lack just "n"}}
  %0:2 = kgen.scan "n" %x : tensor<8xf32, #kgen.over<t>> from %zero : f32 {
  ^bb0(%a: f32, %b: f32):
    kgen.merged %a : f32
  }
  return
}
