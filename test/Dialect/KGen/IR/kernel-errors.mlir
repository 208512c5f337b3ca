// RUN: kgen-opt %s -split-input-file -verify-diagnostics

kgen.kernel @nameless_iota() {
  // expected-error @below {{must name its dimension with #kgen.over}}
  %n = kgen.iota : tensor<8xi64>
}

// -----

kgen.kernel @dynamic_iota_without_size() {
  // expected-error @below {{needs a size and a hint exactly when it is dynamic}}
  %n = kgen.iota : tensor<?xi64, #kgen.over<n>>
}

// -----

kgen.kernel @static_iota_with_size(%size: i64) {
  // expected-error @below {{needs a size and a hint exactly when it is dynamic}}
  %n = kgen.iota size %size hint 8 : tensor<8xi64, #kgen.over<n>>
}

// -----

kgen.kernel @too_few_subscripts(%x: memref<8x8xf32>, %i: i64) {
  // expected-error @below {{needs 2 subscripts, but has 1}}
  %0 = kgen.read %x[%i : i64] : memref<8x8xf32> -> tensor<f32, #kgen.over<>>
}

// -----

kgen.kernel @write_of_another_type(%y: memref<f16>, %value: f32) {
  // expected-error @below {{moves 'f32', but the memory holds 'f16'}}
  kgen.write %value to %y[] : f32 -> memref<f16>
}

// -----

kgen.kernel @read_drops_a_dimension(%x: memref<8xf32>, %n: tensor<8xi64, #kgen.over<n>>) {
  // expected-error @below {{has an operand over "n", which the result lacks}}
  %0 = kgen.read %x[%n : tensor<8xi64, #kgen.over<n>>] : memref<8xf32> -> tensor<8xf32, #kgen.over<m>>
}

// -----

kgen.kernel @mask_drops_a_dimension(%x: f32, %c: tensor<8xi1, #kgen.over<n>>) {
  // expected-error @below {{has an operand over "n", which the result lacks}}
  %0 = kgen.mask %x : f32 if(%c : tensor<8xi1, #kgen.over<n>>) else %x : f32 -> tensor<8xf32, #kgen.over<m>>
}

// -----

kgen.kernel @skip_outside_a_loop(%c: i1) {
  // expected-error @below {{expects parent op 'scf.for'}}
  kgen.skip_unless %c : i1
}
