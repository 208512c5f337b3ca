// RUN: kgen-opt %s -split-input-file -verify-diagnostics

kgen.operator "repeated_name" {
  %0 = kgen.scalar "a" : f32
  // expected-error @below {{repeats the name 'a'}}
  %1 = kgen.input "a" [] : tensor<f32>
}

// -----

kgen.operator "odd_type" {
  // expected-error @below {{has the unsupported element type 'i7'}}
  %0 = kgen.scalar "a" : i7
}

// -----

// expected-error @below {{has 0 sizes for a tensor of rank 1}}
%x = kgen.input "x" [] : tensor<4xf32>

// -----

%c3 = arith.constant 3 : i64
// expected-error @below {{has size 3 where its type has 4}}
%x = kgen.input "x" [%c3] : tensor<4xf32>

// -----

%N = kgen.axis "N" = 4
// expected-error @below {{needs a name and a block argument for each of its 1 sizes}}
%y = kgen.statement "y" ["n"] in [%N] : tensor<?xi64> {
  kgen.yield %N : i64
}

// -----

%N = kgen.axis "N" = 4
// expected-error @below {{needs i64 indices, but has one of 'i32'}}
%y = kgen.statement "y" ["n"] in [%N] : tensor<?xi32> {
^bb0(%n: i32):
  kgen.yield %n : i32
}

// -----

// expected-error @below {{must end in 'kgen.yield'}}
%y = kgen.statement "y" [] in [] : tensor<i64> {
  llvm.unreachable
}

// -----

%N = kgen.axis "N" = 4
// expected-error @below {{yields 'i64' for a tensor of 'f32'}}
%y = kgen.statement "y" [] in [] : tensor<f32> {
  kgen.yield %N : i64
}

// -----

%true = arith.constant true
%y = kgen.statement "y" [] in [] : tensor<i1> {
  // expected-error @below {{may have a filter only in a reduction}}
  kgen.yield %true if %true : i1
}

// -----

%N = kgen.axis "N" = 4
// expected-error @below {{needs at least one index}}
%0 = kgen.reduce sum [] in [] : i64 {
  kgen.yield %N : i64
}

// -----

%N = kgen.axis "N" = 4
// expected-error @below {{cannot take the mean of 'i64'}}
%0 = kgen.reduce mean ["n"] in [%N] : i64 {
^bb0(%n: i64):
  kgen.yield %n : i64
}

// -----

%N = kgen.axis "N" = 4
%a = kgen.scalar "a" : f32
// expected-error @below {{must give 'i64', not 'f32'}}
%0 = kgen.reduce argmax ["n"] in [%N] : f32 {
^bb0(%n: i64):
  kgen.yield %a : f32
}

// -----

%N = kgen.axis "N" = 4
%x = kgen.input "x" [%N] : tensor<?xf32>
// expected-error @below {{has 2 subscripts for a tensor of rank 1}}
%0 = kgen.load %x[%N, %N] : tensor<?xf32>

// -----

%N = kgen.axis "N" = 4
// expected-error @below {{needs integers or floats, but has 'index'}}
%0 = kgen.convert %N : i64 to index
