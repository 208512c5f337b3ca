#ifndef KGEN_DIALECT_RING_IR_RINGDIALECT_TD
#define KGEN_DIALECT_RING_IR_RINGDIALECT_TD

include "mlir/IR/OpBase.td"

def Ring_Dialect : Dialect {
  let name = "ring";
  let cppNamespace = "::mlir::kgen::ring";
  let summary = "A kernel that stays on the GPU and answers messages";
  let description = [{
    The ops stand in an `llvm.func` that is launched cooperatively, and every
    thread of its grid reaches each of them. `KGen/Runtime/RingLayout.h`
    describes the memory that they share with the host.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

class Ring_Op<string mnemonic, list<Trait> traits = []>
    : Op<Ring_Dialect, mnemonic, traits>;

#endif // KGEN_DIALECT_RING_IR_RINGDIALECT_TD
