#include "KGen/Dialect/KGen/IR/KernelOps.h"

#include "KGen/Dialect/KGen/IR/ScanOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::kgen;

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/KernelOps.cpp.inc"

void KGenDialect::registerKernelOps() {
  addOperations<
#define GET_OP_LIST
#include "KGen/Dialect/KGen/IR/KernelOps.cpp.inc"
      >();
  addOperations<ScanOp, MergedOp>();
}

Type mlir::kgen::getKernelArgumentType(Type operand) {
  auto tensor = dyn_cast<RankedTensorType>(operand);
  if (!tensor)
    return operand;
  return MemRefType::get(
      tensor.getShape(), tensor.getElementType(),
      dyn_cast_or_null<MemRefLayoutAttrInterface>(tensor.getEncoding()));
}

ArrayRef<StringAttr> mlir::kgen::getDims(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    if (auto over = dyn_cast_or_null<OverAttr>(tensor.getEncoding()))
      return over.getDims();
  return {};
}

ParseResult KernelOp::parse(OpAsmParser &parser, OperationState &result) {
  StringAttr name;
  SmallVector<OpAsmParser::Argument> arguments;
  Region &body = *result.addRegion();
  if (parser.parseSymbolName(name, getSymNameAttrName(result.name),
                             result.attributes) ||
      parser.parseArgumentList(arguments, AsmParser::Delimiter::Paren,
                               /*allowType=*/true) ||
      parser.parseOptionalAttrDictWithKeyword(result.attributes) ||
      parser.parseRegion(body, arguments))
    return failure();
  if (body.empty())
    body.emplaceBlock();
  return success();
}

void KernelOp::print(OpAsmPrinter &printer) {
  printer << ' ';
  printer.printSymbolName(getSymName());
  printer << '(';
  llvm::interleaveComma(
      getBody()->getArguments(), printer,
      [&](BlockArgument argument) { printer.printRegionArgument(argument); });
  printer << ')';
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs(),
                                           {getSymNameAttrName()});
  printer << ' ';
  printer.printRegion(getBodyRegion(), /*printEntryBlockArgs=*/false);
}

StringAttr IotaOp::getDim() { return getDims(getResult()).front(); }

int64_t IotaOp::getExpectedSize() {
  return getSize() ? getHintAttr().getInt() : getType().getDimSize(0);
}

void IotaOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  if (!getDims(getResult()).empty())
    setName(getResult(), getDim());
}

LogicalResult IotaOp::verify() {
  if (getDims(getResult()).size() != 1)
    return emitOpError("must name its dimension with #kgen.over");
  if (getType().hasStaticShape() == (getSize() && getHint()))
    return emitOpError("needs a size and a hint exactly when it is dynamic");
  return success();
}

static LogicalResult verifyAccess(Operation *op, MemRefType memory,
                                  ValueRange subscripts, Value elements) {
  if (memory.getRank() != static_cast<int64_t>(subscripts.size()))
    return op->emitOpError() << "needs " << memory.getRank()
                             << " subscripts, but has " << subscripts.size();
  if (getElementTypeOrSelf(elements) != memory.getElementType())
    return op->emitOpError()
           << "moves " << getElementTypeOrSelf(elements)
           << ", but the memory holds " << memory.getElementType();
  return success();
}

static LogicalResult verifyResultHasOperandDims(Operation *op) {
  for (Value operand : op->getOperands())
    for (StringAttr dim : getDims(operand))
      if (!hasDim(op->getResult(0), dim))
        return op->emitOpError()
               << "has an operand over " << dim << ", which the result lacks";
  return success();
}

LogicalResult ReadOp::verify() {
  return success(succeeded(verifyAccess(*this, getSource().getType(),
                                        getSubscripts(), getResult())) &&
                 succeeded(verifyResultHasOperandDims(*this)));
}

LogicalResult WriteOp::verify() {
  return verifyAccess(*this, getDestination().getType(), getSubscripts(),
                      getValue());
}

LogicalResult MaskOp::verify() { return verifyResultHasOperandDims(*this); }
