// RUN: kgen-opt %s -convert-kgen-to-loops | FileCheck %s --check-prefixes=CHECK,CPU
// RUN: kgen-opt %s -convert-kgen-to-loops=gpu | FileCheck %s --check-prefixes=CHECK,GPU

// CPU: llvm.func @plain_0(%{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr, %{{.*}}: i32, %{{.*}}: i32)
// GPU: llvm.func @plain_0(%{{.*}}: !llvm.ptr<1>, %{{.*}}: !llvm.ptr<1>)
// GPU-SAME: #kgen.grid<blocks = 3, threads = 128>, nvvm.kernel
// GPU: nvvm.read.ptx.sreg.tid.x
// CHECK: scf.for

// Only the read that may leave its tensor is tested.
// CHECK-NOT: scf.if
// CHECK: llvm.load
// CHECK: scf.for {{.*}} iter_args
// CHECK: scf.if
// CHECK: llvm.load
// CHECK: arith.maximumf
// CHECK: llvm.store
// CHECK: kgen.launch @plain_0(%x : tensor<300xf32>) into(%{{.*}} : tensor<300xf32>)
kgen.operator "window" {
  %W = arith.constant 3 : i64
  %N = arith.constant 300 : i64
  %x = kgen.input "x" [%N] : tensor<300xf32>
  %y = kgen.statement "y" ["n"] in [%N] : tensor<300xf32> {
  ^bb0(%n: i64):
    %own = kgen.load %x[%n] : tensor<300xf32>
    %top = kgen.reduce max ["j"] in [%W] : f32 {
    ^bb0(%j: i64):
      %0 = arith.addi %n, %j : i64
      %1 = kgen.load %x[%0] : tensor<300xf32>
      kgen.yield %1 : f32
    }
    %2 = arith.subf %own, %top : f32
    kgen.yield %2 : f32
  }
  kgen.output "y" = %y : tensor<300xf32>
}
