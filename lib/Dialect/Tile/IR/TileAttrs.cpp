#include "KGen/Dialect/Tile/IR/TileAttrs.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::kgen::tile;

#define GET_ATTRDEF_CLASSES
#include "KGen/Dialect/Tile/IR/TileAttrs.cpp.inc"

void TileDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "KGen/Dialect/Tile/IR/TileAttrs.cpp.inc"
      >();
}

static ParseResult parseDigit(AsmParser &parser, Digit &digit) {
  bool isRegister = succeeded(parser.parseOptionalKeyword("reg"));
  digit.stride = 0;
  if ((!isRegister && parser.parseKeyword("thread")) ||
      parser.parseInteger(digit.size) ||
      (!isRegister &&
       (parser.parseKeyword("by") || parser.parseInteger(digit.stride))))
    return failure();
  if (digit.size < 1 || (!isRegister && digit.stride < 1))
    return parser.emitError(parser.getCurrentLocation(),
                            "a digit's size and stride must be positive");
  return success();
}

Attribute SpreadAttr::parse(AsmParser &parser, Type) {
  std::string dim;
  SmallVector<Digit> digits;
  if (parser.parseKeywordOrString(&dim) || parser.parseEqual() ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        return parseDigit(parser, digits.emplace_back());
      }))
    return {};
  return get(parser.getContext(), parser.getBuilder().getStringAttr(dim),
             digits);
}

void SpreadAttr::print(AsmPrinter &printer) const {
  printer.printKeywordOrString(getDim());
  printer << " = [";
  llvm::interleaveComma(getDigits(), printer, [&](Digit digit) {
    if (digit.isRegister())
      printer << "reg " << digit.size;
    else
      printer << "thread " << digit.size << " by " << digit.stride;
  });
  printer << ']';
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  SmallVector<SpreadAttr> spreads;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, [&] {
        spreads.push_back(
            cast_or_null<SpreadAttr>(SpreadAttr::parse(parser, {})));
        return success(static_cast<bool>(spreads.back()));
      }))
    return {};
  return get(parser.getContext(), spreads);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  printer << '<';
  llvm::interleaveComma(getSpreads(), printer,
                        [&](SpreadAttr spread) { spread.print(printer); });
  printer << '>';
}

SpreadAttr LayoutAttr::lookup(StringAttr dim) const {
  for (SpreadAttr spread : getSpreads())
    if (spread.getDim() == dim)
      return spread;
  return {};
}

LayoutAttr LayoutAttr::project(ArrayRef<StringAttr> dims) const {
  SmallVector<SpreadAttr> spreads;
  for (StringAttr dim : dims)
    if (SpreadAttr spread = lookup(dim))
      spreads.push_back(spread);
  return get(getContext(), spreads);
}

int64_t LayoutAttr::countRegisters() const {
  int64_t count = 1;
  for (SpreadAttr spread : getSpreads())
    count *= tile::countRegisters(spread.getDigits());
  return count;
}

int64_t LayoutAttr::countThreads() const {
  int64_t count = 1;
  for (SpreadAttr spread : getSpreads())
    for (Digit digit : spread.getDigits())
      count = std::max(count, digit.size * digit.stride);
  return count;
}

bool LayoutAttr::hasDisjointThreads() const {
  SmallVector<Digit> digits;
  for (SpreadAttr spread : getSpreads())
    llvm::copy_if(spread.getDigits(), std::back_inserter(digits),
                  [](Digit digit) { return !digit.isRegister(); });
  llvm::sort(digits, [](Digit a, Digit b) { return a.stride < b.stride; });
  int64_t taken = 1;
  for (Digit digit : digits) {
    if (digit.stride % taken != 0)
      return false;
    taken = digit.stride * digit.size;
  }
  return true;
}
