// From a kernel to host IR. Kernels are large and run briefly, so nothing is
// optimised; instead all becomes scalar, which LLVM's fast instruction selector
// needs.

#include "Translate.h"
#include "KGen/Runtime/Error.h"
#include "Retarget.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace kgen;
using namespace kgen::emulator;
using namespace llvm;

/// An attribute's first number. Kernels have one dimension.
static std::optional<int64_t> getCount(const Function &kernel, StringRef name) {
  StringRef text = kernel.getFnAttribute(name).getValueAsString();
  int64_t count;
  if (text.consumeInteger(10, count) || count < 1)
    return std::nullopt;
  return count;
}

static Kernel describe(const Function &function) {
  Kernel kernel{.name = function.getName().str(),
                .requiredThreads = getCount(function, "nvvm.reqntid"),
                .maxThreads = getCount(function, "nvvm.maxntid"),
                .requiredCluster = getCount(function, "nvvm.cluster_dim"),
                .maxRegisters = getCount(function, "nvvm.maxnreg"),
                .minBlocksPerMultiprocessor =
                    getCount(function, "nvvm.minctasm")};
  for (const llvm::Argument &parameter : function.args())
    kernel.takesTensorMap.push_back(parameter.hasByValAttr());
  return kernel;
}

/// Moves the body into a function of the type of `Kernel::entry`.
static Function &changeSignature(Function &kernel) {
  IRBuilder<> builder(kernel.getContext());
  Type *pointer = builder.getPtrTy();
  Function *host = Function::Create(
      FunctionType::get(builder.getVoidTy(), {pointer, pointer}, false),
      GlobalValue::ExternalLinkage, "", kernel.getParent());
  host->takeName(&kernel);
  host->setDoesNotThrow();
  builder.SetInsertPoint(BasicBlock::Create(kernel.getContext(), "", host));
  for (llvm::Argument &parameter : kernel.args())
    parameter.replaceAllUsesWith(builder.CreateAlignedLoad(
        parameter.getType(),
        builder.CreateConstGEP1_32(builder.getInt64Ty(), host->getArg(1),
                                   parameter.getArgNo()),
        Align(8)));
  Instruction *branch = builder.CreateBr(&kernel.getEntryBlock());
  host->splice(host->end(), &kernel);
  for (Instruction &instruction : make_early_inc_range(instructions(*host)))
    if (auto *array = dyn_cast<AllocaInst>(&instruction);
        array && isa<Constant>(array->getArraySize()))
      array->moveBefore(branch->getIterator());
  return *host;
}

static Error inlineCalls(Function &function) {
  SmallVector<CallBase *> calls;
  for (Instruction &instruction : instructions(function))
    if (auto *call = dyn_cast<CallBase>(&instruction))
      calls.push_back(call);
  for (unsigned budget = 10000; !calls.empty();) {
    CallBase *call = calls.pop_back_val();
    Function *callee = call->getCalledFunction();
    if (!callee || callee->isDeclaration())
      continue;
    InlineFunctionInfo info;
    if (--budget == 0 || !InlineFunction(*call, info).isSuccess())
      return badInput("the emulator cannot inline the calls of " +
                      callee->getName());
    append_range(calls, info.InlinedCallSites);
  }
  return Error::success();
}

/// Replaces a phi of a struct or an array with one for each field.
static void splitPhi(PHINode &phi, SmallVectorImpl<PHINode *> &newPhis) {
  Type *type = phi.getType();
  BasicBlock *block = phi.getParent();
  IRBuilder<> builder(block, block->getFirstInsertionPt());
  Value *whole = PoisonValue::get(type);
  for (unsigned i = 0; Type *field = ExtractValueInst::getIndexedType(type, i);
       ++i) {
    PHINode *part = PHINode::Create(field, 2, "", phi.getIterator());
    for (auto [value, from] : zip(phi.incoming_values(), phi.blocks()))
      part->addIncoming(
          IRBuilder<>(from->getTerminator()).CreateExtractValue(value, i),
          from);
    whole = builder.CreateInsertValue(whole, part, i);
    newPhis.push_back(part);
  }
  phi.replaceAllUsesWith(whole);
  phi.eraseFromParent();
}

/// Leaves the structs that carry accumulators without uses.
static void splitAggregates(Function &function) {
  SmallVector<PHINode *> phis;
  for (BasicBlock &block : function)
    append_range(phis, make_pointer_range(block.phis()));
  while (!phis.empty())
    if (PHINode *phi = phis.pop_back_val(); phi->getType()->isAggregateType())
      splitPhi(*phi, phis);

  for (Instruction &instruction : instructions(function))
    if (auto *extract = dyn_cast<ExtractValueInst>(&instruction))
      if (Value *field = FindInsertedValue(extract->getAggregateOperand(),
                                           extract->getIndices()))
        extract->replaceAllUsesWith(field);
}

/// Instruction selection takes time quadratic in a block's length.
static void splitLongBlocks(Function &function) {
  constexpr unsigned longest = 100;
  SmallVector<Instruction *> cuts;
  for (BasicBlock &block : drop_begin(function))
    for (auto [i, instruction] :
         enumerate(make_range(block.getFirstNonPHIIt(), block.end())))
      if ((i + 1) % longest == 0)
        cuts.push_back(&instruction);
  for (Instruction *cut : reverse(cuts))
    cut->getParent()->splitBasicBlock(cut);
}

static void runPasses(Function &function, StringRef pipeline) {
  PassBuilder builder;
  FunctionAnalysisManager analyses;
  ModuleAnalysisManager moduleAnalyses;
  builder.registerFunctionAnalyses(analyses);
  analyses.registerPass(
      [&] { return ModuleAnalysisManagerFunctionProxy(moduleAnalyses); });
  FunctionPassManager passes;
  cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(function, analyses);
}

/// At worst, each value has a spill slot of its own.
static Expected<size_t> boundStack(Function &function) {
  constexpr size_t forTheEmulator = 64 << 10, maxLocalBytes = 512 << 10;
  size_t localBytes = 0;
  for (Instruction &instruction : instructions(function))
    if (auto *array = dyn_cast<AllocaInst>(&instruction)) {
      auto bytes = array->getAllocationSize(function.getDataLayout());
      if (!bytes || (localBytes += *bytes) > maxLocalBytes)
        return badInput("local arrays need fixed sizes, of 512 KiB in all");
    }
  return forTheEmulator + localBytes + 16 * function.getInstructionCount();
}

/// An atomic load may be waiting for another thread, or for the host.
static void yieldBeforePolls(Function &function) {
  for (Instruction &instruction : instructions(function))
    if (isa<LoadInst>(instruction) && instruction.isAtomic()) {
      IRBuilder<> builder(&instruction);
      builder.CreateIntrinsic(Intrinsic::nvvm_nanosleep, {builder.getInt32(0)});
    }
}

static Error translate(Function &function, Kernel &kernel) {
  if (Error error = inlineCalls(function))
    return error;
  yieldBeforePolls(function);
  // With one host thread, a load and a store together are atomic.
  runPasses(function,
            "unreachableblockelim,lower-atomic,scalarize-masked-mem-intrin");
  if (Error error = retarget(function, kernel))
    return error;
  splitAggregates(function);
  runPasses(function, "dce,scalarizer<load-store>,early-cse,adce");
  splitLongBlocks(function);
  return boundStack(function).moveInto(kernel.stackBytes);
}

Expected<std::deque<Kernel>> emulator::translateForHost(Module &module) {
  SmallVector<Function *> originals;
  for (Function &function : module)
    if (!function.isDeclaration())
      originals.push_back(&function);

  std::deque<Kernel> kernels;
  for (Function *function : originals) {
    if (function->getCallingConv() != CallingConv::PTX_Kernel)
      continue;
    Kernel &kernel = kernels.emplace_back(describe(*function));
    if (Error error = translate(changeSignature(*function), kernel))
      return withContext("kernel " + kernel.name, std::move(error));
  }
  for (Function *function : originals)
    function->deleteBody();
  return kernels;
}
