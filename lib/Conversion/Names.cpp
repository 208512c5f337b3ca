#include "KGen/Conversion/Names.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"

using namespace mlir;

void mlir::kgen::describe(Value value, StringRef name, Type element) {
  MLIRContext *context = value.getContext();
  Location place = value.getLoc();
  if (element)
    place = FusedLoc::get(context, place, TypeAttr::get(element));
  value.setLoc(NameLoc::get(StringAttr::get(context, name), place));
}

mlir::kgen::Description mlir::kgen::getDescription(Value value) {
  auto named = dyn_cast<NameLoc>(value.getLoc());
  if (!named)
    return {};
  auto typed = dyn_cast<FusedLocWith<TypeAttr>>(named.getChildLoc());
  return {named.getName(), typed ? typed.getMetadata().getValue() : Type()};
}
