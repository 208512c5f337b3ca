// RUN: kgen-opt %s -convert-kernels-to-llvm | FileCheck %s --implicit-check-not=unrealized --implicit-check-not=kgen.

kgen.operator "erased" {
  %x = kgen.scalar "x" : f32
}

// CHECK-LABEL: @float8_is_carried_as_bytes
// CHECK: llvm.br ^{{.*}} : i32, i8)
// CHECK: llvm.return %{{.*}} : i8
llvm.func @float8_is_carried_as_bytes(%bits: i8, %n: i32) -> i8 {
  %first = builtin.unrealized_conversion_cast %bits : i8 to f8E4M3FN
  %last = scf.for %i = %n to %n step %n iter_args(%x = %first) -> f8E4M3FN : i32 {
    scf.yield %x : f8E4M3FN
  }
  %0 = builtin.unrealized_conversion_cast %last : f8E4M3FN to i8
  llvm.return %0 : i8
}

// CHECK-LABEL: @only_ops_without_an_intrinsic_become_ptx
// CHECK-NEXT: llvm.inline_asm {{.*}}mbarrier.try_wait.parity
// CHECK-NEXT: nvvm.wgmma.fence.aligned
llvm.func @only_ops_without_an_intrinsic_become_ptx(%barrier: !llvm.ptr<3>, %n: i32) {
  nvvm.mbarrier.try_wait.parity %barrier, %n, %n : !llvm.ptr<3>, i32, i32
  nvvm.wgmma.fence.aligned
  llvm.return
}

// Translation would warn about the attribute.
// CHECK-LABEL: @tensor_map_is_erased(%arg0: !llvm.ptr)
llvm.func @tensor_map_is_erased(
    %map: !llvm.ptr {kgen.tensor_map = #kgen.tensor_map<operand 0, box [8], swizzle 0>}) {
  llvm.return
}
