#ifndef KGEN_DIALECT_TILE_IR_TILEDIALECT_TD
#define KGEN_DIALECT_TILE_IR_TILEDIALECT_TD

include "mlir/IR/OpBase.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::mlir::kgen::tile";
  let summary = "One block's work, on small tensors of static shape";
  let description = [{
    A tile is a tensor whose dimensions have names and more than one element; a
    value with no such dimension is a plain scalar. `arith` and `math` work on
    both.
  }];
  let dependentDialects = ["::mlir::kgen::KGenDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasConstantMaterializer = 1;
  let extraClassDeclaration = [{
  private:
    void registerAsyncOps();
    void registerAttributes();
    void registerTileOps();
    void registerTypes();
  }];
}

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

def Tile_Value : AnyTypeOf<[AnyStaticShapeTensor, AnyInteger, AnyFloat],
                           "a tile or a scalar">;

#endif // KGEN_DIALECT_TILE_IR_TILEDIALECT_TD
