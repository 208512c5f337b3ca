// RUN: kgen-opt %s -split-input-file -verify-diagnostics

llvm.func @no_grid(%p: !llvm.ptr<1>, %n: i64) {
  // expected-error @below {{needs a function with a kgen.grid}}
  ring.serve queue(%p, %p, %n) control(%p, %p) launch %n idle %n stay %n bytes 16 into %p : !llvm.ptr<1> {
  ^bb0(%request: !llvm.ptr<1>):
    ring.reply bytes 16 from %p : !llvm.ptr<1>
  }
  llvm.return
}

// -----

llvm.func @no_request(%p: !llvm.ptr<1>, %n: i64) attributes {kgen.grid = #kgen.grid<blocks = 1>} {
  // expected-error @below {{needs a body that takes a pointer like the inbox}}
  ring.serve queue(%p, %p, %n) control(%p, %p) launch %n idle %n stay %n bytes 16 into %p : !llvm.ptr<1> {
    ring.reply bytes 16 from %p : !llvm.ptr<1>
  }
  llvm.return
}

// -----

llvm.func @window_on_two_blocks(%p: !llvm.ptr<1>, %n: i64) attributes {kgen.grid = #kgen.grid<blocks = 2>} {
  // expected-error @below {{may have a window only of at most 32 small requests, on one block}}
  ring.serve queue(%p, %p, %n) control(%p, %p) launch %n idle %n stay %n bytes 16 window 2 into %p : !llvm.ptr<1> {
  ^bb0(%request: !llvm.ptr<1>):
    ring.reply bytes 16 from %p : !llvm.ptr<1>
  }
  llvm.return
}

// -----

llvm.func @takes_no_block_number() {
  // expected-error @below {{to be an llvm.func that takes 'i32'}}
  ring.stage @takes_no_block_number() blocks 1 threads 32
  llvm.return
}

// -----

llvm.func @odd_size() {
  // expected-error @below {{that is a multiple of 16}}
  %0 = ring.alloc bytes 20
  llvm.return
}
