#ifndef KGEN_DIALECT_ACCEL_IR_ACCELDIALECT_TD
#define KGEN_DIALECT_ACCEL_IR_ACCELDIALECT_TD

include "mlir/IR/OpBase.td"

def Accel_Dialect : Dialect {
  let name = "accel";
  let cppNamespace = "::mlir::kgen::accel";
  let summary = "Matrix products on an accelerator that a target file describes";
  let description = [{
    The ops stand in a `kgen.kernel`. They see its memrefs as flat lists, so
    offsets and strides count elements. A buffer on the chip is a memref whose
    memory space names one of the target's memories. Names after `by` are those
    of the target's intrinsics.
  }];
}

class Accel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Accel_Dialect, mnemonic, traits>;

#endif // KGEN_DIALECT_ACCEL_IR_ACCELDIALECT_TD
