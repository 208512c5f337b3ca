// RUN: kgen-opt %s -split-input-file -verify-diagnostics -pass-pipeline='builtin.module(kgen.kernel(tile-specialize-warps))'

// expected-error @below {{a loop's length depends on a reduction}}
kgen.kernel @length_is_reduced(%i: i64) attributes {
    tile.tensor_cores = #tile.tensor_cores<rows = "m", warpgroups = 1, stages = 2>} {
  %all = tile.iota %i : i64 -> tensor<8xi64, #kgen.over<n>>
  %length = tile.reduce %all : tensor<8xi64, #kgen.over<n>> into %i : i64 {
  ^bb0(%a: i64, %b: i64):
    tile.yield %a : i64
  }
  scf.for %j = %i to %length step %i : i64 {}
}
