#ifndef KGEN_DIALECT_RING_IR_RINGOPS_TD
#define KGEN_DIALECT_RING_IR_RINGOPS_TD

include "KGen/Dialect/Ring/IR/RingDialect.td"
include "mlir/Dialect/LLVMIR/LLVMOpBase.td"
include "mlir/IR/SymbolInterfaces.td"

defvar Ring_Count = ConfinedAttr<I64Attr, [IntPositive]>;
defvar Ring_Bytes = ConfinedAttr<Ring_Count, [AttrConstraint<
    CPred<"::llvm::cast<::mlir::IntegerAttr>($_self).getInt() % 16 == 0">,
    "that is a multiple of 16">]>;
defvar Ring_Global = LLVM_PointerInAddressSpace<1>;

def Ring_ServeOp : Ring_Op<"serve", [HasParent<"LLVM::LLVMFuncOp">,
                                     SingleBlock]> {
  let summary = "Runs its body for each message of a queue, in order";
  let description = [{
    It waits for the next of the `capacity` slots at `requests`, and copies its
    `bytes` into `inbox`. The body's argument points to that copy, which every
    thread can see. An inbox with room for a `window` of several requests lets
    one trip over the bus fetch them all; only a grid of one block may have one.

    The whole grid leaves together, between two messages: when `control` tells
    this `launch` to, after `idle` nanoseconds without a message, or after `stay`
    nanoseconds. It looks at the queue at least once. It notes its place in
    `board`, where the next launch goes on, and its leaving in `control`.

    ```mlir
    ring.serve queue(%requests, %replies, %capacity) control(%control, %board)
        launch %number idle %idle stay %stay bytes 128 into %inbox
        : !llvm.ptr<1> {
    ^bb0(%request: !llvm.ptr<1>):
      ring.stage @double_0(%request, %outbox) blocks 1 threads 32
          : !llvm.ptr<1>, !llvm.ptr<1>
      ring.barrier
      ring.reply bytes 128 from %outbox : !llvm.ptr<1>
    }
    ```
  }];
  let arguments = (ins Ring_Global:$requests, Ring_Global:$replies,
                       I64:$capacity, Ring_Global:$control, Ring_Global:$board,
                       I64:$launch, I64:$idle, I64:$stay, LLVM_AnyPointer:$inbox,
                       Ring_Bytes:$bytes,
                       DefaultValuedAttr<Ring_Count, "1">:$window);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    `queue` `(` $requests `,` $replies `,` $capacity `)`
    `control` `(` $control `,` $board `)` `launch` $launch `idle` $idle
    `stay` $stay `bytes` $bytes (`window` $window^)? `into` $inbox attr-dict
    `:` qualified(type($inbox)) $bodyRegion
  }];
  let hasRegionVerifier = 1;
}

def Ring_ReplyOp : Ring_Op<"reply", [HasParent<"ServeOp">, Terminator]> {
  let summary = "Answers the current message";
  let description = [{
    Copies `bytes` from `outbox` to the message's slot among the replies. A
    barrier must separate it from the stages that write them.
  }];
  let arguments = (ins LLVM_AnyPointer:$outbox, Ring_Bytes:$bytes);
  let assemblyFormat =
      "`bytes` $bytes `from` $outbox attr-dict `:` qualified(type($outbox))";
}

def Ring_StageOp : Ring_Op<"stage",
    [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Does the work of what was a launch, in a grid-stride loop";
  let description = [{
    Calls `callee` for each number below `blocks`, with that number, an i32, and
    then the `arguments`. Block b of the grid takes the numbers b, b + the grid's
    size and so on, on its first `threads` threads. The callee may use the first
    `shared` bytes of shared memory, which keep nothing from call to call.
  }];
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<AnyType>:$arguments,
                       Ring_Count:$blocks, Ring_Count:$threads,
                       DefaultValuedAttr<I64Attr, "0">:$shared);
  let assemblyFormat = [{
    $callee `(` $arguments `)` `blocks` $blocks `threads` $threads
    (`shared` $shared^)? attr-dict (`:` type($arguments)^)?
  }];
  let extraClassDeclaration = [{
    LLVM::LLVMFuncOp getFunction();
  }];
}

def Ring_BarrierOp : Ring_Op<"barrier", [HasParent<"ServeOp">]> {
  let summary = "Waits for the whole grid, whose earlier writes become visible";
  let assemblyFormat = "attr-dict";
}

def Ring_AllocOp : Ring_Op<"alloc", [HasParent<"LLVM::LLVMFuncOp">]> {
  let summary = "Shared memory that lasts as long as the launch";
  let description = [{
    Each block has its own, aligned to 16 bytes, which no stage's own use of
    shared memory disturbs.
  }];
  let arguments = (ins Ring_Bytes:$bytes);
  let results = (outs LLVM_PointerInAddressSpace<3>:$result);
  let assemblyFormat = "`bytes` $bytes attr-dict";
}

#endif // KGEN_DIALECT_RING_IR_RINGOPS_TD
