// RUN: kgen-opt %s -kgen-pipeline=to=linalg | FileCheck %s
// RUN: kgen-opt %s -kgen-pipeline=to=tiled -kgen-bound-sizes | FileCheck %s --check-prefix=BOUND
// RUN: kgen-opt %s -kgen-pipeline=to=tile | FileCheck %s --check-prefix=GRID

// The tensors take their memory's order, and `b` gets rows of one element. The
// kernel's last dimension is the one that `y` is contiguous along.
// CHECK: kgen.input "x"{{.*}} tensor<?x512xf32, strided<[640, 1]>>
// CHECK-NOT: kgen.view
// CHECK: kgen.kernel
// CHECK: %n = kgen.iota
// CHECK: %m = kgen.iota size
// CHECK: kgen.read %{{.*}}[%m, %n {{.*}} memref<?x512xf32, strided<[640, 1]>>
// CHECK: kgen.read %{{.*}}[%n, %c0{{.*}} memref<512x1xf32, strided<[2, 1], offset: ?>>
// CHECK: kgen.write {{.*}}[%n, %m {{.*}} memref<512x?xf32>

// BOUND-NOT: kgen.bucket
// BOUND: %[[LEAST:.*]] = arith.maxsi %arg{{.*}}, %c65
// BOUND: arith.minsi %[[LEAST]], %c128

// An unbounded size would get 4,096 blocks.
// GRID: kgen.kernel {{.*}}blocks = {{[0-9][0-9]?[0-9]?}},
kgen.operator "scale" {
  %M = kgen.axis "M" = 128 dynamic
  %N = kgen.axis "N" = 512
  %x = kgen.input "x" [%M, %N] : tensor<?x?xf32>
  %b = kgen.input "b" [%N] : tensor<?xf32>
  %y = kgen.statement "y" ["m", "n"] in [%M, %N] : tensor<?x?xf32> {
  ^bb0(%m: i64, %n: i64):
    %0 = kgen.load %x[%m, %n] : tensor<?x?xf32>
    %1 = kgen.load %b[%n] : tensor<?xf32>
    %2 = arith.mulf %0, %1 : f32
    kgen.yield %2 : f32
  }
  kgen.output "y" = %y : tensor<?x?xf32>
  kgen.view "x" order [0, 1] layout strided<[640, 1]>
  kgen.view "b" order [0] layout strided<[2], offset: ?>
  kgen.view "y" order [1, 0]
  kgen.bucket %M from 65 to 128
}
