#include "KGen/Dialect/Tile/IR/TileDialect.h"

#include "KGen/Dialect/Tile/IR/OperandOps.h"
#include "KGen/Dialect/Tile/IR/SharingOps.h"
#include "KGen/Dialect/Tile/IR/TileAttrs.h"
#include "mlir/IR/OpImplementation.h"

using namespace mlir;
using namespace mlir::kgen::tile;

#include "KGen/Dialect/Tile/IR/TileDialect.cpp.inc"

namespace {
struct LayoutAliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    if (!isa<LayoutAttr>(attribute))
      return AliasResult::NoAlias;
    os << "layout";
    return AliasResult::FinalAlias;
  }
};
} // namespace

void TileDialect::initialize() {
  registerAsyncOps();
  registerAttributes();
  registerTileOps();
  registerTypes();
  addOperations<
#define GET_OP_LIST
#include "KGen/Dialect/Tile/IR/OperandOps.cpp.inc"
      >();
  addOperations<ClearLinesOp, ShareOp, TakeOp>();
  addInterfaces<LayoutAliases>();
}

Operation *TileDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                            Type type, Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}
