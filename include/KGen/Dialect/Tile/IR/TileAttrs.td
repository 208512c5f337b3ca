#ifndef KGEN_DIALECT_TILE_IR_TILEATTRS_TD
#define KGEN_DIALECT_TILE_IR_TILEATTRS_TD

include "KGen/Dialect/Tile/IR/TileDialect.td"
include "mlir/IR/AttrTypeBase.td"

class Tile_Attr<string name, string attrMnemonic> : AttrDef<Tile_Dialect, name> {
  let mnemonic = attrMnemonic;
}

def Tile_SpreadAttr : Tile_Attr<"Spread", "spread"> {
  let summary = "One dimension of a layout: its name and its digits";
  let parameters = (ins "::mlir::StringAttr":$dim,
                        ArrayRefParameter<"Digit">:$digits);
  let hasCustomAssemblyFormat = 1;
}

def Tile_LayoutAttr : Tile_Attr<"Layout", "layout"> {
  let summary = "Which thread holds which element of a tile, in which register";
  let description = [{
    Threads that differ only where no digit looks hold copies. A thread's
    registers are numbered row-major over the dimensions. A wgmma accumulator:

    ```mlir
    #tile.layout<m = [thread 4 by 32, reg 2, thread 8 by 4],
                 n = [reg 32, thread 4 by 1, reg 2]>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"SpreadAttr">:$spreads);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    /// The spread of a dimension, or null.
    SpreadAttr lookup(StringAttr dim) const;
    /// The spreads of those of `dims` that it has, in the order of `dims`.
    LayoutAttr project(ArrayRef<StringAttr> dims) const;
    /// How many elements each thread holds.
    int64_t countRegisters() const;
    /// How many threads its digits tell apart.
    int64_t countThreads() const;
    /// Whether no two digits tell the same threads apart, as in a tile's type.
    bool hasDisjointThreads() const;
  }];
}

def Tile_WorkAttr : Tile_Attr<"Work", "work"> {
  let summary = "A schedule's choice of how blocks get their work items";
  let description = [{
    At most `blocks` blocks stride over the items; 0 gives each item a block.
    Items go row-major, except along `dim`: `cluster` neighbours there run side
    by side, and `band` such groups come before any other index moves. With
    `descending`, for items that grow along `dim`, the long ones go first and
    are dealt back and forth, so that the blocks' shares even out.
  }];
  let parameters = (ins DefaultValuedParameter<"int64_t", "0">:$blocks,
                        OptionalParameter<"::mlir::StringAttr">:$dim,
                        DefaultValuedParameter<"int64_t", "1">:$band,
                        DefaultValuedParameter<"int64_t", "1">:$cluster,
                        DefaultValuedParameter<"bool", "false">:$descending);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Tile_TensorCoresAttr : Tile_Attr<"TensorCores", "tensor_cores"> {
  let summary = "A schedule's choice to run the contractions on tensor cores";
  let description = [{
    `rows` is the dimension that `warpgroups` consumers share out, unless
    `ping_pong` gives each its own work items in turn. Operands arrive through
    rings of `stages` slots, or for 0 as many as fit. With `direct`, those
    that have the rows stay in the consumers' registers instead.
  }];
  let parameters = (ins "::mlir::StringAttr":$rows, "int64_t":$warpgroups,
                        "int64_t":$stages,
                        DefaultValuedParameter<"bool", "false">:$ping_pong,
                        DefaultValuedParameter<"bool", "false">:$direct);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Tile_PixelWalkAttr : Tile_Attr<"PixelWalk", "pixel_walk"> {
  let summary = "The pixels that a window visits, image after image";
  let description = [{
    Each list has an entry for each dimension of a tensor but its first, which
    counts images, and its last, which holds a pixel's channels. A pixel's
    number is written in the mixed radix `counts`. Each digit moves the window
    by its entry in `steps`, and what is left over moves to the next image. At
    a digit of 0 no tap of the window lies before `lowest`.

    ```mlir
    #tile.pixel_walk<counts [28, 28], steps [2, 2], lowest [-1, -1]>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$counts,
                        ArrayRefParameter<"int64_t">:$steps,
                        ArrayRefParameter<"int64_t">:$lowest);
  let assemblyFormat = [{
    `<` `counts` `[` $counts `]` `,` `steps` `[` $steps `]` `,`
    `lowest` `[` $lowest `]` `>`
  }];
}

#endif // KGEN_DIALECT_TILE_IR_TILEATTRS_TD
