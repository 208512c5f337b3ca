#ifndef KGEN_DIALECT_RING_TRANSFORMS_PASSES_TD
#define KGEN_DIALECT_RING_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def FormRingPass : Pass<"kgen-form-ring", "ModuleOp"> {
  let summary = "Joins an operator's kernels into one that answers messages";
  let description = [{
    Expects a module that is lowered for a GPU, by either road, with static sizes
    and no clusters. Inputs that are neither `resident` nor updated in place are
    read from the request, and the other outputs are written to the reply. Each
    kernel becomes a function that takes its block's number. The operator is left
    with one launch, and gains the inputs that `RingInput` lists.

    ```mlir
    %h = kgen.launch @mlp_0(%x, %w1 : ...) into(%0 : ...)
    %y = kgen.launch @mlp_1(%h, %w2 : ...) into(%1 : ...)
    // becomes, with resident=w1,w2, a launch of a function that holds
    ring.serve ... bytes 3136 into %inbox : !llvm.ptr<1> {
    ^bb0(%x: !llvm.ptr<1>):
      ring.stage @mlp_0(%x, %w1, %h) blocks 16 threads 256 : ...
      ring.barrier
      ring.stage @mlp_1(%h, %w2, %outbox) blocks 16 threads 256 : ...
      ring.barrier
      ring.reply bytes 2048 from %outbox : !llvm.ptr<1>
    }
    ```
  }];
  let options = [ListOption<"resident", "resident", "std::string",
                            "The inputs that are loaded once">];
  let dependentDialects = ["arith::ArithDialect", "NVVM::NVVMDialect",
                           "RingDialect"];
}

def SharedBytesOption : Option<"sharedBytes", "shared-bytes", "int64_t",
                               "227 * 1024", "The shared memory of a block">;

def KeepOnChipPass : Pass<"ring-keep-on-chip", "ModuleOp"> {
  let summary = "Moves what a ring reads and writes to shared memory";
  let description = [{
    A ring of one block keeps its requests, its reply and its workspace there,
    and fetches a window of small requests at once.

    A load of a resident input that reads the same addresses for every message
    is made once, by a new stage ahead of `ring.serve`. Each thread records what
    it loaded in shared memory, and the old stage replays it. The code is then
    right only on a grid of all the ring's blocks, of which it leaves no more than
    `multiprocessors`. What does not fit stays where it is, with a remark.

    ```mlir
    ring.serve ... { ring.stage @mlp_0(%x, %w1, %h) ... }
    // becomes
    %tape = ring.alloc bytes 114688
    ring.stage @mlp_0_record(%w1, %tape) ...
    ring.serve ... { ring.stage @mlp_0(%x, %w1, %h, %tape) ... }
    ```
  }];
  let options = [
    SharedBytesOption,
    Option<"multiprocessors", "multiprocessors", "int64_t", "132",
           "How many blocks are sure to run at once">
  ];
  let dependentDialects = ["arith::ArithDialect", "NVVM::NVVMDialect",
                           "scf::SCFDialect"];
}

def ExpandRingPass : Pass<"ring-expand", "ModuleOp"> {
  let summary = "Spells a ring's ops out as loops, barriers and atomic accesses";
  let description = [{
    The result is a lowered module like any other. The first block polls the
    host, and decides for the grid when to leave.

    ```mlir
    ring.barrier
    // becomes, on more than one block,
    nvvm.barrier ...
    scf.if %is_first_thread {
      llvm.fence syncscope("device") release
      llvm.atomicrmw add %arrivals, %c1 syncscope("device") monotonic ...
      scf.while ... llvm.load %arrivals atomic syncscope("device") acquire ...
    }
    nvvm.barrier ...
    ```
  }];
  let options = [SharedBytesOption];
  let dependentDialects = ["arith::ArithDialect", "NVVM::NVVMDialect",
                           "scf::SCFDialect"];
}

#endif // KGEN_DIALECT_RING_TRANSFORMS_PASSES_TD
