// RUN: kgen-opt %s -split-input-file -verify-diagnostics -pass-pipeline='builtin.module(kgen.kernel(tile-specialize-warps))'

// expected-error @below {{a loop's length depends on a reduction}}
kgen.kernel @length_is_carried(%i: i64) attributes {
    tile.tensor_cores = #tile.tensor_cores<rows = "m", warpgroups = 1, stages = 2>} {
  %length = scf.for %j = %i to %i step %i iter_args(%state = %i) -> i64 : i64 {
    scf.yield %j : i64
  }
  scf.for %j = %i to %length step %i : i64 {}
}
