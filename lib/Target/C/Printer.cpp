#include "KGen/Target/C/Printer.h"

#include "Body.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::c;

FailureOr<std::string> c::print(LLVM::GlobalOp global, Unit &unit) {
  auto array = dyn_cast<LLVM::LLVMArrayType>(global.getType());
  std::string type = unit.spell(getTarget(global));
  if (!array || type.empty() || global.getValue() ||
      global.getInitializerBlock())
    return global.emitOpError(
        "needs to be an array of numbers, without values, to be in C");
  uint64_t alignment = global.getAlignment().value_or(16);
  if (unit.isCuda() && global.getAddrSpace() == NVVM::NVVMMemorySpace::Shared)
    return llvm::formatv("extern __shared__ __align__({0}) {1} {2}[];\n",
                         alignment, type, global.getName())
        .str();
  return llvm::formatv("static {0}({1}) {2} {3}[{4}];\n",
                       unit.isCuda() ? "__device__ __align__" : "_Alignas",
                       alignment, type, global.getName(),
                       std::max<uint64_t>(array.getNumElements(), 1))
      .str();
}

static std::string getQualifiers(LLVM::LLVMFuncOp function, const Unit &unit) {
  std::string text =
      function.getLinkage() == LLVM::Linkage::External ? "" : "static ";
  if (!unit.isCuda())
    return text;
  if (!function->hasAttr(NVVM::NVVMDialect::getKernelFuncAttrName()))
    return text + "__device__ ";
  text += "__global__ ";
  if (auto threads = function->getAttrOfType<DenseI32ArrayAttr>(
          NVVM::NVVMDialect::getReqntidAttrName()))
    text += llvm::formatv("__launch_bounds__({0}) ", threads[0]);
  return text;
}

FailureOr<std::string> c::print(LLVM::LLVMFuncOp function, Unit &unit) {
  Type result = function.getFunctionType().getReturnType();
  std::string head =
      getQualifiers(function, unit) +
      (isa<LLVM::LLVMVoidType>(result) ? "void" : unit.spell(result)) + " " +
      function.getName().str();
  if (function.isExternal()) {
    SmallVector<std::string> types;
    for (unsigned index : llvm::seq(function.getNumArguments()))
      types.push_back(
          StringRef(Speller(unit).declare(getParameter(function, index), ""))
              .rtrim()
              .str());
    return layOutSignature(head, types) + ";\n";
  }
  Body body(function, unit);
  head = layOutSignature(head, body.declareParameters());
  FailureOr<std::string> statements = body.print();
  if (failed(statements))
    return failure();
  return head + " {\n" + *statements + "}\n";
}

FailureOr<std::string> c::print(ModuleOp module, Language language) {
  Unit unit(language);
  std::string text;
  auto add = [&](auto op) {
    FailureOr<std::string> part = print(op, unit);
    text += "\n" + part.value_or("");
    return succeeded(part);
  };
  if (!llvm::all_of(module.getOps<LLVM::GlobalOp>(), add) ||
      !llvm::all_of(module.getOps<LLVM::LLVMFuncOp>(), add))
    return failure();
  return unit.getPreamble() + text;
}
