#include "KGen/Dialect/KGen/Utils/Remarks.h"
#include "KGen/Dialect/Ring/Transforms/Passes.h"
#include "KGen/Runtime/RingLayout.h"
#include "Stages.h"
#include "Tape.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::kgen::ring {
#define GEN_PASS_DEF_KEEPONCHIPPASS
#include "KGen/Dialect/Ring/Transforms/Passes.h.inc"
} // namespace mlir::kgen::ring

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::ring;

/// How many words of a window one thread has in flight.
constexpr int64_t kFetchedWordsPerThread = 8;

/// Collects every pointer that is derived from `pointer`, and fails unless they
/// are only loaded from and stored to.
static LogicalResult collectDerived(Value pointer, SetVector<Value> &derived) {
  derived.insert(pointer);
  for (OpOperand &use : pointer.getUses()) {
    Operation *user = use.getOwner();
    Value next;
    if (auto stage = dyn_cast<StageOp>(user))
      next = stage.getFunction().getArgument(use.getOperandNumber() + 1);
    else if (auto serve = dyn_cast<ServeOp>(user))
      next = serve.getBody()->getArgument(0);
    else if (isa<LLVM::GEPOp>(user))
      next = user->getResult(0);
    else if (!isa<LLVM::LoadOp, LLVM::StoreOp, ReplyOp>(user))
      return failure();
    if (next && failed(collectDerived(next, derived)))
      return failure();
  }
  return success();
}

namespace {
class Placer {
public:
  Placer(ServeOp serve, int64_t sharedBytes)
      : serve(serve), function(serve->getParentOfType<LLVM::LLVMFuncOp>()),
        grid(getGrid(serve)),
        spare(sharedBytes - getStageSharedBytes(function) - kWindowFlagBytes) {}

  void moveMessages();
  void recordResidents(int64_t multiprocessors);

private:
  LogicalResult move(Value pointer, int64_t bytes);

  ServeOp serve;
  LLVM::LLVMFuncOp function;
  GridAttr grid;
  int64_t spare;
};
} // namespace

LogicalResult Placer::move(Value pointer, int64_t bytes) {
  bytes = static_cast<int64_t>(llvm::alignTo(std::max<int64_t>(bytes, 1), 16));
  SetVector<Value> derived;
  if (bytes > spare || pointer.use_empty() ||
      failed(collectDerived(pointer, derived)))
    return failure();
  spare -= bytes;
  ImplicitLocOpBuilder builder(pointer.getLoc(), serve);
  Type type = builder.getType<LLVM::LLVMPointerType>(3);
  pointer.replaceAllUsesWith(ring::AllocOp::create(builder, type, bytes));
  for (Value each : llvm::drop_begin(derived))
    each.setType(type);
  for (StageOp stage : serve.getOps<StageOp>())
    updateType(stage.getFunction());
  return success();
}

void Placer::moveMessages() {
  // TMA knows tensors by their addresses in global memory.
  if (grid.getBlocks() > 1 ||
      llvm::any_of(llvm::seq(function.getNumArguments()), [&](unsigned index) {
        return function.getArgAttr(index, kTensorMapAttrName) != nullptr;
      }))
    return;
  ::kgen::SlotFormat request{serve.getBytesAttr().getInt()};
  int64_t window =
      request.isSmall()
          ? std::clamp<int64_t>(grid.getThreads() * kFetchedWordsPerThread /
                                    request.countWords(),
                                1, kLargestWindow)
          : 1;
  if (succeeded(move(serve.getInbox(), window * request.bytes)))
    serve.setWindow(window);
  for (BlockArgument parameter : function.getArguments())
    if (auto bytes = function.getArgAttrOfType<IntegerAttr>(
            parameter.getArgNumber(), kPrivateAttrName))
      (void)move(parameter, bytes.getInt());
}

void Placer::recordResidents(int64_t multiprocessors) {
  int64_t blocks = std::min(grid.getBlocks(), multiprocessors);
  std::vector<Tape> tapes;
  double total = 0;
  for (StageOp stage : serve.getOps<StageOp>())
    for (const Tape::Load &load : tapes.emplace_back(stage, blocks).getLoads())
      total += load.bytes.value_or(0);
  // Giving up blocks pays only if all of it fits.
  auto room = static_cast<double>(spare);
  if (blocks < grid.getBlocks() && total > room)
    room = 0;

  llvm::MapVector<StringAttr, StringRef> refusals;
  for (Tape &tape : tapes) {
    SmallVector<Tape::Load> chosen;
    for (const Tape::Load &load : tape.getLoads()) {
      if (!load.bytes) {
        refusals[load.input] = "is read where the message decides";
      } else if (*load.bytes > room) {
        refusals[load.input] = "does not all fit shared memory";
      } else {
        room -= *load.bytes;
        chosen.push_back(load);
      }
    }
    if (chosen.empty())
      continue;
    tape.record(chosen);
    function->setAttr(kGridAttrName, GridAttr::get(serve.getContext(), blocks,
                                                   grid.getThreads(), 1, 0));
  }
  for (auto [input, reason] : refusals)
    remarkRefusal(serve.getLoc(), function.getName(), "copy on chip",
                  "'" + input.getValue() + "' " + reason);
}

namespace {
struct KeepOnChip : ring::impl::KeepOnChipPassBase<KeepOnChip> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](ServeOp serve) {
      Placer placer(serve, sharedBytes);
      placer.moveMessages();
      placer.recordResidents(std::max<int64_t>(multiprocessors, 1));
    });
  }
};
} // namespace
