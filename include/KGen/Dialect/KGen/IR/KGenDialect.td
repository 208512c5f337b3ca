#ifndef KGEN_DIALECT_TD
#define KGEN_DIALECT_TD

include "mlir/IR/OpBase.td"

def KGen_Dialect : Dialect {
  let name = "kgen";
  let cppNamespace = "::mlir::kgen";
  let summary = "Operators in index notation, and the kernels made from them";
  let dependentDialects = ["arith::ArithDialect", "math::MathDialect"];
  let useDefaultAttributePrinterParser = 1;
  let hasConstantMaterializer = 1;
  let extraClassDeclaration = [{
  private:
    void registerAttributes();
    void registerDefinitionOps();
    void registerKernelOps();
    void registerProgramOps();
    void registerScalarOps();
  }];
}

class KGen_Op<string mnemonic, list<Trait> traits = []>
    : Op<KGen_Dialect, mnemonic, traits>;

#endif // KGEN_DIALECT_TD
