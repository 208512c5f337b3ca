#include "Updates.h"

#include "Lowerings.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// Null unless `op` is a store.
static Value getStoredMemory(Operation *op) {
  return TypeSwitch<Operation *, Value>(op)
      .Case<StoreOp, StoreAsyncOp>([](auto store) { return store.getMemory(); })
      .Default(Value());
}

/// Whether each element is loaded only by the thread that stores it.
static bool isPrivate(LoadOp load, StoreOp store, const Thread &thread) {
  LayoutAttr layout = getLayout(load.getType());
  if (!store || layout != getLayout(store.getValue().getType()) ||
      !llvm::equal(load.getSubscripts(), store.getSubscripts()))
    return false;
  int64_t holders = 1;
  for (SpreadAttr spread : layout.getSpreads())
    holders *=
        countPositions(spread.getDigits()) / countRegisters(spread.getDigits());
  return holders == thread.teamSize;
}

void tile::awaitReaders(Operation *op, Thread &thread) {
  Value memory = getStoredMemory(op);
  if (!memory || llvm::none_of(memory.getUsers(), [&](Operation *user) {
        auto load = dyn_cast<LoadOp>(user);
        return load && !isPrivate(load, dyn_cast<StoreOp>(op), thread);
      }))
    return;
  if (thread.teamBlocks > 1)
    syncCluster(thread);
  else
    thread.syncTeam();
}

static void dropInvariance(Value address) {
  for (Operation *user : address.getUsers()) {
    if (auto load = dyn_cast<LLVM::LoadOp>(user))
      load.setInvariant(false);
    else
      for (Value result : user->getResults())
        if (isa<LLVM::LLVMPointerType>(result.getType()))
          dropInvariance(result);
  }
}

void tile::orderUpdatedLoads(KernelOp kernel, Thread &thread) {
  for (Value argument : kernel.getBody()->getArguments())
    if (llvm::any_of(argument.getUsers(), [&](Operation *user) {
          return getStoredMemory(user) == argument;
        }))
      dropInvariance(thread.memories.at(argument).pointer);
}
