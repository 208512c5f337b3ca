// libdevice has libm's functions under libm's names, with a prefix.

#include "Number.h"

#include "KGen/Conversion/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_CALLMATHLIBRARYPASS
#include "KGen/Conversion/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

/// The name of libm's function of doubles, or empty if LLVM needs none.
static StringRef getLibmName(Operation *op) {
  if (isa<math::PowFOp>(op))
    return "pow";
  if (isa<arith::RemFOp>(op))
    return "fmod";
  if (isa<math::Atan2Op, math::CosOp, math::ErfOp, math::ErfcOp, math::Exp2Op,
          math::ExpM1Op, math::ExpOp, math::Log1pOp, math::Log2Op, math::LogOp,
          math::SinOp, math::TanOp, math::TanhOp>(op))
    return op->getName().stripDialect();
  return "";
}

static LLVM::LLVMFuncOp declare(SymbolTable &symbols, StringRef name,
                                ValueRange operands) {
  if (auto known = symbols.lookup<LLVM::LLVMFuncOp>(name))
    return known;
  auto type = LLVM::LLVMFunctionType::get(operands.front().getType(),
                                          llvm::to_vector(operands.getTypes()));
  OpBuilder builder(type.getContext());
  auto function =
      LLVM::LLVMFuncOp::create(builder, symbols.getOp()->getLoc(), name, type);
  // Nothing reads errno, so calls may be merged, hoisted and dropped.
  auto none = LLVM::ModRefInfo::NoModRef;
  function.setMemoryEffectsAttr(LLVM::MemoryEffectsAttr::get(
      type.getContext(), none, none, none, none, none, none));
  function.setNoUnwind(true);
  function.setWillReturn(true);
  symbols.insert(function);
  return function;
}

namespace {

struct CallMathLibraryPass
    : mlir::kgen::impl::CallMathLibraryPassBase<CallMathLibraryPass> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    expandOps(getOperation(),
              [&](ImplicitLocOpBuilder &builder, Operation *op) {
                return expand(builder, op, symbols);
              });
  }

  Value expand(ImplicitLocOpBuilder &builder, Operation *op,
               SymbolTable &symbols) const {
    StringRef stem = getLibmName(op);
    Type type = getElementTypeOrSelf(op->getResult(0));
    if (stem.empty() || !(type.isF32() || type.isF64()))
      return nullptr;
    std::string name =
        ((gpu ? "__nv_" : "") + stem + (type.isF32() ? "f" : "")).str();
    return mapElements(builder, op->getOperands(), [&](ValueRange scalars) {
      return LLVM::CallOp::create(builder, declare(symbols, name, scalars),
                                  scalars)
          .getResult();
    });
  }
};

} // namespace
