#ifndef KGEN_DIALECT_TILE_IR_TILETYPES_TD
#define KGEN_DIALECT_TILE_IR_TILETYPES_TD

include "KGen/Dialect/Tile/IR/TileDialect.td"
include "mlir/IR/AttrTypeBase.td"

def Tile_SharedType : TypeDef<Tile_Dialect, "Shared"> {
  let mnemonic = "shared";
  let summary = "a matrix in shared memory";
  let description = [{
    The inner dimension is contiguous, and is cut into panels 128 bytes wide,
    stored one after another. Within a panel the 16-byte pieces of a line are
    swizzled by the line's number, as TMA writes them and wgmma reads them. An
    inner dimension that such panels do not divide has ones of 64 or 32 bytes.

    ```mlir
    !tile.shared<"m" 128 by "k" 64 of bf16>
    ```
  }];
  let parameters = (ins "::mlir::StringAttr":$outerDim, "int64_t":$outerSize,
                        "::mlir::StringAttr":$innerDim, "int64_t":$innerSize,
                        "::mlir::Type":$elementType);
  let assemblyFormat = [{
    `<` $outerDim $outerSize `by` $innerDim $innerSize `of` $elementType `>`
  }];
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// The widest line and the narrowest.
    static constexpr int64_t kLineBytes = 128;
    static constexpr int64_t kLeastLineBytes = 32;
    /// The swizzle repeats after this many lines, which must start aligned.
    static constexpr int64_t kSwizzleLines = 8;

    int64_t getElementBytes() const {
      return getElementType().getIntOrFloatBitWidth() / 8;
    }
    int64_t getLineBytes() const;
    int64_t getPanelWidth() const { return getLineBytes() / getElementBytes(); }
    int64_t getPanelBytes() const { return getOuterSize() * getLineBytes(); }
    /// Its share of a slot, after which any matrix is aligned.
    int64_t getFootprint() const;
    int64_t getBytes() const {
      return getOuterSize() * getInnerSize() * getElementBytes();
    }
  }];
}

def Tile_RingType : TypeDef<Tile_Dialect, "Ring"> {
  let mnemonic = "ring";
  let summary = "a queue of slots, each holding some shared matrices";
  let parameters = (ins "int64_t":$stages,
                        ArrayRefParameter<"::mlir::Type">:$matrices);
  let assemblyFormat = "`<` $stages `of` $matrices `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    int64_t getSlotBytes() const;
  }];
}

#endif // KGEN_DIALECT_TILE_IR_TILETYPES_TD
