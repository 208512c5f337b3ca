// RUN: kgen-opt %s -split-input-file -verify-diagnostics --ring-expand=shared-bytes=4096 | FileCheck %s

llvm.func internal @work(%block: i32, %request: !llvm.ptr<1>) {
  llvm.return
}

// The stage's shared memory comes first, and the ring's own after it.
// CHECK-LABEL: llvm.func @grid
// CHECK-SAME:  shared_bytes = 1056
// CHECK:       scf.while
// CHECK:         llvm.load {{.*}} atomic monotonic
// CHECK:         nvvm.read.ptx.sreg.globaltimer
// CHECK:         llvm.atomicrmw add
// CHECK:         scf.for
// CHECK:           llvm.call @work
// CHECK:         llvm.fence syncscope("device") release
// CHECK-NEXT:    llvm.atomicrmw add
// CHECK:         llvm.load {{.*}} atomic syncscope("device") acquire
// CHECK:         llvm.store {{.*}} atomic monotonic
// CHECK:       llvm.store {{.*}} atomic release
llvm.func @grid(%p: !llvm.ptr<1>, %n: i64) attributes {kgen.grid = #kgen.grid<blocks = 4, threads = 128>} {
  %0 = ring.alloc bytes 32
  ring.serve queue(%p, %p, %n) control(%p, %p) launch %n idle %n stay %n bytes 16 into %p : !llvm.ptr<1> {
  ^bb0(%request: !llvm.ptr<1>):
    ring.stage @work(%request) blocks 4 threads 64 shared 1024 : !llvm.ptr<1>
    ring.barrier
    ring.reply bytes 16 from %p : !llvm.ptr<1>
  }
  llvm.return
}

// -----

// One block needs no counter. A large message is ordered by its tag.
// Its flag is cleared before the first look, since a launch may inherit it.
// CHECK-LABEL: llvm.func @alone
// CHECK:       llvm.store %c0_i32{{.*}} : i32, !llvm.ptr<3>
// CHECK:       scf.while
// CHECK:       scf.while
// CHECK-NOT:   atomicrmw
// CHECK:       llvm.fence acquire
// CHECK-NOT:   atomicrmw
// CHECK-COUNT-2: llvm.store {{.*}} atomic release
llvm.func @alone(%p: !llvm.ptr<1>, %n: i64) attributes {kgen.grid = #kgen.grid<blocks = 1, threads = 128>} {
  ring.serve queue(%p, %p, %n) control(%p, %p) launch %n idle %n stay %n bytes 8192 into %p : !llvm.ptr<1> {
  ^bb0(%request: !llvm.ptr<1>):
    ring.barrier
    ring.reply bytes 8192 from %p : !llvm.ptr<1>
  }
  llvm.return
}

// -----

// expected-error @below {{the ring needs 4352 bytes of shared memory, but the target has 4096}}
llvm.func @too_much(%p: !llvm.ptr<1>, %n: i64) attributes {kgen.grid = #kgen.grid<blocks = 1, threads = 128>} {
  %0 = ring.alloc bytes 4096
  ring.serve queue(%p, %p, %n) control(%p, %p) launch %n idle %n stay %n bytes 16 into %p : !llvm.ptr<1> {
  ^bb0(%request: !llvm.ptr<1>):
    ring.reply bytes 16 from %p : !llvm.ptr<1>
  }
  llvm.return
}
