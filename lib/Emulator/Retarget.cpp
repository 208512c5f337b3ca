// Rewrites kernels for the host. Pointers keep their address spaces, which x86
// ignores; a shared one holds the 32-bit address that it would on a GPU.

#include "Retarget.h"
#include "Instructions.h"
#include "Intrinsics.h"
#include "KGen/Runtime/Error.h"
#include "Machine.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ReplaceConstant.h"
#include "llvm/Support/NVPTXAddrSpace.h"

using namespace kgen;
using namespace kgen::emulator;
using namespace llvm;

static bool isShared(Type *pointer) {
  unsigned space = pointer->getPointerAddressSpace();
  return space == NVPTXAS::ADDRESS_SPACE_SHARED ||
         space == NVPTXAS::ADDRESS_SPACE_SHARED_CLUSTER;
}

//===----------------------------------------------------------------------===//
// What the rewritten code calls
//===----------------------------------------------------------------------===//

static uint64_t getSharedBase(Thread &thread) {
  return thread.block.getSharedBase();
}

static void countIteration(Thread &thread) { thread.countIteration(); }

static void trap(Thread &thread) {
  thread.fault("reaches a trap, or code that is marked unreachable");
}

/// x86 would trap where the GPU gives an undefined value.
static void checkDivision(Thread &thread, uint64_t isUndefined) {
  if (isUndefined)
    thread.fault("an integer division has a zero divisor, or overflows");
}

static void checkArray(Thread &thread, uint64_t address, uint64_t bytes,
                       uint64_t start, uint64_t size) {
  if (bytes > size || address - start > size - bytes)
    thread.fault("out of bounds: {0} bytes at offset {1} of a local array or "
                 "constant, which has {2} bytes",
                 bytes, int64_t(address - start), size);
}

//===----------------------------------------------------------------------===//
// The body of a kernel
//===----------------------------------------------------------------------===//

namespace {
class BodyRewriter {
public:
  BodyRewriter(Function &function, Kernel &kernel)
      : function(function), kernel(kernel), layout(function.getDataLayout()),
        builder(&function.getEntryBlock().front()) {}

  Error run();

private:
  Value *toWord(Value *value) {
    return value->getType()->isPointerTy()
               ? builder.CreatePtrToInt(value, builder.getInt64Ty())
               : builder.CreateZExt(value, builder.getInt64Ty());
  }

  /// Calls `hook` with the thread and `words`. The result is a word.
  template <typename Hook>
  Value *callHook(Hook *hook, ArrayRef<Value *> words = {}) {
    SmallVector<Value *> arguments = {function.getArg(0)};
    for (Value *word : words)
      arguments.push_back(toWord(word));
    auto types =
        map_to_vector(arguments, [](Value *v) { return v->getType(); });
    return builder.CreateCall(
        FunctionType::get(builder.getInt64Ty(), types, false),
        builder.CreateIntToPtr(getAddress(hook), builder.getPtrTy()),
        arguments);
  }

  template <typename T>
  Value *getAddress(T *object) {
    return builder.getInt64(reinterpret_cast<uint64_t>(object));
  }

  Value *getSlot(unsigned slot) {
    return builder.CreateConstGEP1_32(builder.getInt64Ty(), frame, slot);
  }

  Error bindSharedArrays();
  Error rewrite(Instruction &instruction);
  Error rewriteCall(CallInst &call);
  Error replaceWithSnippet(CallInst &call, StringRef ptx,
                           ArrayRef<unsigned> tiedResults);
  Term passInput(Value *input, unsigned slot, bool isTied);
  void checkAccess(Use &pointer, Value *bytes, Align alignment, Access kind);
  void rewriteCast(AddrSpaceCastInst &cast);
  void guardDivision(Instruction &division);

  Function &function;
  Kernel &kernel;
  const DataLayout &layout;
  IRBuilder<> builder;
  /// Holds the registers of whichever snippet is running.
  AllocaInst *frame = nullptr;
  unsigned frameSlots = 1;
  DenseMap<Function *, std::string> spellings;
};
} // namespace

Error BodyRewriter::bindSharedArrays() {
  for (GlobalVariable &global : function.getParent()->globals()) {
    if (!isShared(global.getType()))
      continue;
    if (!global.isDeclaration())
      return badInput("the emulator knows only dynamic shared memory, but @" +
                      global.getName() + " is static");
    convertUsersOfConstantsToInstructions({&global}, &function);
    builder.SetInsertPoint(&function.getEntryBlock().front());
    Value *base =
        builder.CreateIntToPtr(callHook(getSharedBase), global.getType());
    global.replaceUsesWithIf(base, [&](Use &use) {
      auto *user = dyn_cast<Instruction>(use.getUser());
      return user && user->getFunction() == &function;
    });
  }
  return Error::success();
}

Term BodyRewriter::passInput(Value *input, unsigned slot, bool isTied) {
  if (auto *constant = dyn_cast<ConstantInt>(input);
      constant && !isTied && constant->getType()->isIntegerTy())
    return {zeroSlot, constant->getValue().getLimitedValue()};
  if (input->getType()->isIntegerTy() &&
      input->getType()->getIntegerBitWidth() < 32)
    input = builder.CreateZExt(input, builder.getInt32Ty());
  builder.CreateAlignedStore(input, getSlot(slot), Align(8));
  return {slot};
}

/// `tiedResults[i]` is the result that shares argument i's register, or ~0.
Error BodyRewriter::replaceWithSnippet(CallInst &call, StringRef ptx,
                                       ArrayRef<unsigned> tiedResults) {
  Type *type = call.getType();
  unsigned results = countResults(type);
  SmallVector<Term> bindings;
  for (unsigned i = 0; i < results; ++i)
    bindings.push_back({firstResultSlot + i});
  for (unsigned i = 0; i < call.arg_size(); ++i) {
    bool isTied = i < tiedResults.size() && tiedResults[i] < results;
    bindings.push_back(passInput(
        call.getArgOperand(i),
        firstResultSlot + (isTied ? tiedResults[i] : results + i), isTied));
  }

  Snippet &snippet = kernel.snippets.emplace_back();
  if (Error error = parsePtx(ptx, bindings, results).moveInto(snippet))
    return error;
  if (Error error = decode(snippet))
    return error;
  frameSlots = std::max(frameSlots, snippet.slots);
  callHook(emulator::execute, {getAddress(&snippet), frame});

  Value *result = results ? PoisonValue::get(type) : nullptr;
  for (unsigned i = 0; i < results; ++i) {
    Value *field = builder.CreateAlignedLoad(
        type->isStructTy() ? type->getStructElementType(i) : type,
        getSlot(firstResultSlot + i), Align(8));
    result = type->isStructTy() ? builder.CreateInsertValue(result, field, i)
                                : field;
  }
  if (result)
    call.replaceAllUsesWith(result);
  call.eraseFromParent();
  return Error::success();
}

static SmallVector<unsigned> findTiedResults(const InlineAsm &assembly) {
  SmallVector<unsigned> tiedResults;
  for (const InlineAsm::ConstraintInfo &info : assembly.ParseConstraints())
    if (unsigned result; info.Type == InlineAsm::isInput)
      tiedResults.push_back(
          StringRef(info.Codes[0]).getAsInteger(10, result) ? ~0u : result);
  return tiedResults;
}

Error BodyRewriter::rewriteCall(CallInst &call) {
  if (auto *assembly = dyn_cast<InlineAsm>(call.getCalledOperand()))
    return replaceWithSnippet(call, assembly->getAsmString(),
                              findTiedResults(*assembly));
  Function *callee = call.getCalledFunction();
  if (!callee)
    return badInput("the emulator does not know indirect calls");
  if (callee->getName().starts_with("llvm.nvvm.")) {
    std::string &ptx = spellings[callee];
    if (ptx.empty())
      ptx = spellAsPtx(*callee);
    return replaceWithSnippet(call, ptx, {});
  }

  if (auto *memory = dyn_cast<MemIntrinsic>(&call)) {
    checkAccess(memory->getRawDestUse(), memory->getLength(),
                memory->getDestAlign().valueOrOne(), Access::Write);
    if (auto *copy = dyn_cast<MemTransferInst>(memory))
      checkAccess(copy->getRawSourceUse(), copy->getLength(),
                  copy->getSourceAlign().valueOrOne(), Access::Read);
  } else if (callee->getIntrinsicID() == Intrinsic::trap) {
    callHook(trap);
  } else if (!callee->isIntrinsic() &&
             !callee->getName().starts_with("__nv_")) {
    return badInput("the emulator does not know the function " +
                    callee->getName());
  }
  return Error::success();
}

void BodyRewriter::checkAccess(Use &pointer, Value *bytes, Align alignment,
                               Access kind) {
  Value *object = getUnderlyingObject(pointer);
  std::optional<uint64_t> size;
  if (auto *array = dyn_cast<AllocaInst>(object))
    size = array->getAllocationSize(layout);
  else if (auto *global = dyn_cast<GlobalVariable>(object))
    size = layout.getTypeAllocSize(global->getValueType());
  if (size) {
    callHook(checkArray, {pointer, bytes, object, builder.getInt64(*size)});
    return;
  }

  Type *type = pointer->getType();
  bool isGlobal =
      type->getPointerAddressSpace() == NVPTXAS::ADDRESS_SPACE_GLOBAL;
  Value *address =
      callHook(isShared(type) ? accessShared
               : isGlobal     ? accessGlobal
                              : accessGeneric,
               {pointer, bytes, builder.getInt64(alignment.value()),
                builder.getInt64(uint64_t(kind))});
  pointer.set(builder.CreateIntToPtr(address, type));
}

void BodyRewriter::rewriteCast(AddrSpaceCastInst &cast) {
  if (isShared(cast.getSrcTy()) == isShared(cast.getDestTy()))
    return;
  Value *word = builder.CreateXor(toWord(cast.getOperand(0)), sharedWindow);
  cast.replaceAllUsesWith(builder.CreateIntToPtr(word, cast.getDestTy()));
  cast.eraseFromParent();
}

void BodyRewriter::guardDivision(Instruction &division) {
  if (isSafeToSpeculativelyExecute(&division))
    return;
  Type *type = division.getType();
  Value *divisor = division.getOperand(1);
  Value *isUndefined = builder.CreateIsNull(divisor);
  if (is_contained({Instruction::SDiv, Instruction::SRem},
                   Instruction::BinaryOps(division.getOpcode()))) {
    Value *least = ConstantInt::get(
        type, APInt::getSignedMinValue(type->getScalarSizeInBits()));
    isUndefined = builder.CreateOr(
        isUndefined,
        builder.CreateAnd(
            builder.CreateICmpEQ(division.getOperand(0), least),
            builder.CreateICmpEQ(divisor, Constant::getAllOnesValue(type))));
  }
  if (type->isVectorTy())
    isUndefined = builder.CreateOrReduce(isUndefined);
  callHook(checkDivision, isUndefined);
}

Error BodyRewriter::rewrite(Instruction &instruction) {
  builder.SetInsertPoint(&instruction);
  if (auto *call = dyn_cast<CallInst>(&instruction))
    return rewriteCall(*call);
  if (isa<LoadInst, StoreInst>(instruction)) {
    bool isStore = isa<StoreInst>(instruction);
    uint64_t bytes = layout.getTypeStoreSize(getLoadStoreType(&instruction));
    checkAccess(instruction.getOperandUse(isStore), builder.getInt64(bytes),
                getLoadStoreAlignment(&instruction),
                isStore ? Access::Write : Access::Read);
  } else if (auto *cast = dyn_cast<AddrSpaceCastInst>(&instruction)) {
    rewriteCast(*cast);
  } else if (instruction.isIntDivRem()) {
    guardDivision(instruction);
  } else if (isa<UnreachableInst>(instruction)) {
    callHook(trap);
  }
  return Error::success();
}

Error BodyRewriter::run() {
  if (Error error = bindSharedArrays())
    return error;
  SmallVector<Instruction *> original(
      make_pointer_range(instructions(function)));
  // The entry block is ours.
  llvm::erase_if(original, [&](Instruction *instruction) {
    return instruction->getParent()->isEntryBlock();
  });
  builder.SetInsertPoint(&function.getEntryBlock().front());
  frame = builder.CreateAlloca(builder.getInt64Ty());
  for (Instruction *instruction : original)
    if (Error error = rewrite(*instruction))
      return error;
  frame->setAllocatedType(ArrayType::get(builder.getInt64Ty(), frameSlots));

  SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> backEdges;
  FindFunctionBackedges(function, backEdges);
  for (const BasicBlock *latch : make_first_range(backEdges)) {
    builder.SetInsertPoint(const_cast<BasicBlock *>(latch)->getTerminator());
    callHook(countIteration);
  }
  return Error::success();
}

Error emulator::retarget(Function &function, Kernel &kernel) {
  return BodyRewriter(function, kernel).run();
}
