// Addresses, memory, calls, and a GPU's threads.

#include "KGen/Conversion/Names.h"
#include "Operations.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::c;
using LLVM::AtomicOrdering;
using Result = std::optional<Expression>;

constexpr int64_t kBarriers = 16;

static LLVM::LLVMFuncOp getCallee(LLVM::CallOp call) {
  return call.getCallee()
             ? SymbolTable::lookupNearestSymbolFrom<LLVM::LLVMFuncOp>(
                   call, call.getCalleeAttr())
             : nullptr;
}

static bool isOnlyRead(Value pointer) {
  return llvm::all_of(pointer.getUses(), [&](OpOperand &use) {
    if (auto offset = dyn_cast<LLVM::GEPOp>(use.getOwner()))
      return isOnlyRead(offset);
    auto call = dyn_cast<LLVM::CallOp>(use.getOwner());
    if (LLVM::LLVMFuncOp callee = call ? getCallee(call) : nullptr)
      return !callee->isAncestor(call) &&
             getParameter(callee, use.getOperandNumber()).isConst;
    return isa<LLVM::LoadOp>(use.getOwner());
  });
}

Expression c::getParameter(LLVM::LLVMFuncOp function, unsigned index) {
  MLIRContext *context = function.getContext();
  Expression parameter{"", function.getArgumentTypes()[index]};
  if (function.isExternal()) {
    parameter.target = NoneType::get(context);
    parameter.isConst =
        function.getArgAttr(index, LLVM::LLVMDialect::getReadonlyAttrName()) !=
        nullptr;
    return parameter;
  }
  Type element = getDescription(function.getArgument(index)).element;
  if (element && element.isInteger(1))
    element = IntegerType::get(context, 8, IntegerType::Unsigned);
  if (parameter.isPointer()) {
    parameter.target = element;
    parameter.isConst = isOnlyRead(function.getArgument(index));
  } else if (element) {
    parameter.type = element;
  }
  return parameter;
}

Type c::getTarget(LLVM::GlobalOp global) {
  auto array = dyn_cast<LLVM::LLVMArrayType>(global.getType());
  Type element = array ? array.getElementType() : global.getType();
  return array && element.isInteger(8) ? Type() : element;
}

static StringRef getOrderName(AtomicOrdering ordering) {
  if (ordering <= AtomicOrdering::monotonic)
    return "relaxed";
  return LLVM::stringifyAtomicOrdering(ordering);
}

/// An empty scope takes in the host.
static std::string getScopeName(std::optional<StringRef> scope) {
  return scope.value_or("").empty() ? "system" : "device";
}

namespace {
class Access {
public:
  Access(ArrayRef<Expression> operands, Speller &speller)
      : operands(operands), speller(speller), unit(speller.unit) {}

  Result spell(LLVM::GEPOp offset);
  Result spell(LLVM::AddressOfOp address);
  Result spell(LLVM::ZeroOp zero);
  Result spell(LLVM::LoadOp load);
  Result spell(LLVM::StoreOp store);
  Result spell(LLVM::AtomicRMWOp update);
  Result spell(LLVM::FenceOp fence);
  Result spell(LLVM::CallOp op);
  Result spellOnGpu(Operation *op);

private:
  Result spellBarrier(NVVM::BarrierOp barrier);
  Expression callAtomic(StringRef method, const Expression &word,
                        ArrayRef<Expression> arguments, AtomicOrdering ordering,
                        std::optional<StringRef> scope);

  ArrayRef<Expression> operands;
  Speller &speller;
  Unit &unit;
};
} // namespace

Result Access::spell(LLVM::GEPOp offset) {
  if (offset.getIndices().size() != 1 ||
      unit.spell(offset.getElemType()).empty())
    return std::nullopt;
  Expression count{std::to_string(offset.getRawConstantIndices().front()), {}};
  if (operands.size() > 1)
    count =
        operands[1].type.isInteger(64)
            ? operands[1]
            : speller.reinterpret(operands[1], offset->getOperand(1).getType());
  return speller.advance(operands[0], offset.getElemType(), count);
}

Result Access::spell(LLVM::AddressOfOp address) {
  auto global = SymbolTable::lookupNearestSymbolFrom<LLVM::GlobalOp>(
      address, address.getGlobalNameAttr());
  if (!global || !isa<LLVM::LLVMArrayType>(global.getType()))
    return std::nullopt;
  return Expression{.text = global.getName().str(),
                    .type = address.getType(),
                    .target = getTarget(global)};
}

Result Access::spell(LLVM::ZeroOp zero) {
  if (!isa<LLVM::LLVMPointerType>(zero.getType()))
    return std::nullopt;
  return speller.retarget({.text = "0",
                           .type = zero.getType(),
                           .target = NoneType::get(zero.getContext())},
                          Type());
}

Expression Access::callAtomic(StringRef method, const Expression &word,
                              ArrayRef<Expression> arguments,
                              AtomicOrdering ordering,
                              std::optional<StringRef> scope) {
  SmallVector<Expression> all(arguments);
  std::string order = "memory_order_" + getOrderName(ordering).str();
  if (unit.isCuda()) {
    unit.include("cuda/atomic");
    all.push_back({"cuda::" + order, {}});
    StringRef wrapper = unit.require("kgen_" + getScopeName(scope) + "_atomic");
    return call(call(wrapper, word, {}).text + "." + method, all, word.type);
  }
  unit.include("stdatomic.h");
  all.insert(all.begin(),
             {"(_Atomic " + unit.spell(word.type) + " *)&" + word.text, {}});
  all.push_back({order, {}});
  return call("atomic_" + method + "_explicit", all, word.type);
}

Result Access::spell(LLVM::LoadOp load) {
  if (unit.spell(load.getType()).empty())
    return std::nullopt;
  Expression word = speller.dereference(operands[0], load.getType());
  if (load.getOrdering() == AtomicOrdering::not_atomic)
    return word;
  return callAtomic("load", word, {}, load.getOrdering(), load.getSyncscope());
}

Result Access::spell(LLVM::StoreOp store) {
  Type type = store.getValue().getType();
  if (unit.spell(type).empty())
    return std::nullopt;
  Expression word = speller.dereference(operands[1], type);
  // An assignment converts one integer to another.
  Expression value = word.type.isInteger() && operands[0].type.isInteger()
                         ? operands[0]
                         : speller.reinterpret(operands[0], word.type);
  if (store.getOrdering() == AtomicOrdering::not_atomic)
    return Expression{word.text + " = " + value.text, {}};
  return callAtomic("store", word, value, store.getOrdering(),
                    store.getSyncscope());
}

Result Access::spell(LLVM::AtomicRMWOp update) {
  using LLVM::AtomicBinOp;
  Type type = update.getType();
  Expression pointer = speller.retarget(operands[0], type);
  Expression word = speller.dereference(pointer, type);
  Expression value = speller.reinterpret(operands[1], type);
  AtomicBinOp kind = update.getBinOp();
  if (kind == AtomicBinOp::add || (kind == AtomicBinOp::min && unit.isCuda()))
    return callAtomic(kind == AtomicBinOp::add ? "fetch_add" : "fetch_min",
                      word, value, update.getOrdering(), update.getSyncscope());
  if (kind == AtomicBinOp::fadd && unit.isCuda())
    return call("atomicAdd", {{"&" + word.text, {}}, value}, type);
  if (!update->use_empty() || type.getIntOrFloatBitWidth() < 32 ||
      (kind != AtomicBinOp::fadd && kind != AtomicBinOp::min))
    return std::nullopt;
  // Not every C compiler has the library for `+=` on an atomic float.
  unit.include("stdatomic.h");
  return call(
      unit.require("KGEN_UPDATE"),
      {{unit.spell(type), {}},
       {"&" + word.text, {}},
       value,
       {kind == AtomicBinOp::min ? "kgen_old < kgen_term ? kgen_old : kgen_term"
                                 : "kgen_old + kgen_term",
        {}}},
      {});
}

Result Access::spell(LLVM::FenceOp fence) {
  if (!unit.isCuda())
    return std::nullopt;
  unit.include("cuda/atomic");
  return call(
      "cuda::atomic_thread_fence",
      {{"cuda::memory_order_" + getOrderName(fence.getOrdering()).str(), {}},
       {"cuda::thread_scope_" + getScopeName(fence.getSyncscope()), {}}},
      {});
}

Result Access::spell(LLVM::CallOp op) {
  LLVM::LLVMFuncOp callee = getCallee(op);
  if (!callee || callee.isVarArg())
    return std::nullopt;
  SmallVector<Expression> arguments;
  for (auto [index, operand] : llvm::enumerate(operands)) {
    Expression parameter = getParameter(callee, index);
    if (!parameter.isPointer())
      arguments.push_back(speller.reinterpret(operand, parameter.type));
    else if (callee.isExternal())
      arguments.push_back(operand);
    else
      arguments.push_back(speller.retarget(operand, parameter.target));
  }
  return call(callee.getName(), arguments,
              op.getNumResults() > 0 ? op.getResult().getType() : Type());
}

/// `__syncthreads` has the barrier 0, so one for a part of the block moves up.
Result Access::spellBarrier(NVVM::BarrierOp barrier) {
  auto threads = barrier->getParentOfType<LLVM::LLVMFuncOp>()
                     ->getAttrOfType<DenseI32ArrayAttr>(
                         NVVM::NVVMDialect::getReqntidAttrName());
  Value count = barrier.getNumberOfThreads();
  if (barrier->getNumResults() > 0)
    return std::nullopt;
  if (!count || (threads && getConstantIntValue(count) == threads[0]))
    return call("__syncthreads", {}, {});
  std::optional<int64_t> number = getConstantIntValue(barrier.getBarrierId());
  if (!number || *number + 1 >= kBarriers)
    return std::nullopt;
  return call(unit.require("kgen_sync_first_threads"),
              {{std::to_string(*number + 1), {}}, operands[1]}, {});
}

Result Access::spellOnGpu(Operation *op) {
  if (!unit.isCuda())
    return std::nullopt;
  Type u32 = IntegerType::get(op->getContext(), 32, IntegerType::Unsigned);
  if (isa<NVVM::ThreadIdXOp>(op))
    return Expression{"threadIdx.x", u32};
  if (isa<NVVM::BlockIdXOp>(op))
    return Expression{"blockIdx.x", u32};
  if (isa<NVVM::GridDimXOp>(op))
    return Expression{"gridDim.x", u32};
  if (isa<NVVM::GlobalTimerOp>(op))
    return call(unit.require("kgen_nanoseconds"), {},
                op->getResult(0).getType());
  if (auto barrier = dyn_cast<NVVM::BarrierOp>(op))
    return spellBarrier(barrier);
  if (isa<NVVM::Barrier0Op>(op))
    return call("__syncthreads", {}, {});
  return std::nullopt;
}

Result c::spellAccess(Operation *op, ArrayRef<Expression> operands,
                      Speller &speller) {
  Access access(operands, speller);
  return TypeSwitch<Operation *, Result>(op)
      .Case<LLVM::GEPOp, LLVM::AddressOfOp, LLVM::ZeroOp, LLVM::LoadOp,
            LLVM::StoreOp, LLVM::AtomicRMWOp, LLVM::FenceOp, LLVM::CallOp>(
          [&](auto known) { return access.spell(known); })
      .Default([&](Operation *) { return access.spellOnGpu(op); });
}
