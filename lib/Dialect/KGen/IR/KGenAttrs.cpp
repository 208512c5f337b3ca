#include "KGen/Dialect/KGen/IR/KGenAttrs.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::kgen;

#define GET_ATTRDEF_CLASSES
#include "KGen/Dialect/KGen/IR/KGenAttrs.cpp.inc"

void KGenDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "KGen/Dialect/KGen/IR/KGenAttrs.cpp.inc"
      >();
}

Attribute OverAttr::parse(AsmParser &parser, Type) {
  SmallVector<StringAttr> dims;
  auto parseDim = [&] {
    std::string name;
    ParseResult result = parser.parseKeywordOrString(&name);
    dims.push_back(parser.getBuilder().getStringAttr(name));
    return result;
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater,
                                     parseDim))
    return {};
  return get(parser.getContext(), dims);
}

void OverAttr::print(AsmPrinter &printer) const {
  printer << '<';
  llvm::interleaveComma(getDims(), printer, [&](StringAttr dim) {
    printer.printKeywordOrString(dim);
  });
  printer << '>';
}
