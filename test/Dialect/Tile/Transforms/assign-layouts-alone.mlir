// Nothing in this input loads the tile dialect, so the pass must.
// RUN: kgen-opt %s -pass-pipeline='builtin.module(kgen.kernel(tile-assign-layouts))' | FileCheck %s

// CHECK: #tile.layout<n = [reg 8]>
kgen.kernel @unused(%x: tensor<8xf32, #kgen.over<n>>) {}
