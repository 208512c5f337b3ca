// Programmatic dependent launch. Every kernel waits before it ends, so one that
// has waited for its predecessor has waited for all earlier ones too.

#include "KGen/Conversion/Passes.h"
#include "KGen/Dialect/KGen/IR/KGenAttrs.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_OVERLAPLAUNCHESPASS
#include "KGen/Conversion/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

/// The L2 cache is coherent, so it may be asked for what is still changing.
static bool isOnlyPrefetched(Operation *address) {
  return isa<LLVM::GEPOp>(address) &&
         llvm::all_of(address->getUsers(), llvm::IsaPred<NVVM::PrefetchOp>);
}

/// The first op of the entry block that uses a tensor or a tensor map, or else
/// its terminator.
static Operation *findFirstAccess(Block &entry) {
  Operation *first = entry.getTerminator();
  for (Value parameter : entry.getArguments()) {
    if (!isa<LLVM::LLVMPointerType>(parameter.getType()))
      continue;
    for (Operation *user : parameter.getUsers())
      if (Operation *op = entry.findAncestorOpInBlock(*user);
          op && op->isBeforeInBlock(first) && !isOnlyPrefetched(user))
        first = op;
  }
  return first;
}

/// Tensor maps are parameters, so no earlier kernel can change them.
static void prefetchTensorMaps(LLVM::LLVMFuncOp kernel) {
  auto maps = llvm::filter_to_vector(kernel.getArguments(), [&](auto each) {
    return !!kernel.getArgAttr(each.getArgNumber(), kTensorMapAttrName);
  });
  if (maps.empty())
    return;
  auto builder =
      ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &kernel.front());
  // Variables must stay in the entry block, or they would live in memory.
  for (auto variable : kernel.front().getOps<LLVM::AllocaOp>())
    builder.setInsertionPointAfter(variable);
  // The first warp sets the barriers up meanwhile.
  Integer id(builder, NVVM::ThreadIdXOp::create(builder, builder.getI32Type()));
  auto branch =
      scf::IfOp::create(builder, id.equals(32), /*withElseRegion=*/false);
  builder.setInsertionPointToStart(branch.thenBlock());
  for (Value map : maps)
    NVVM::PrefetchOp::create(builder, /*cacheLevel=*/nullptr,
                             /*evictPriority=*/nullptr, map,
                             /*predicate=*/Value(), builder.getUnitAttr());
}

static bool hasInvariantLoad(LLVM::LLVMFuncOp kernel) {
  auto find = [](LLVM::LoadOp load) {
    return WalkResult(failure(load.getInvariant()));
  };
  return kernel.walk(find).wasInterrupted();
}

/// LLVM and ptxas take an invariant load to depend on nothing, and may move it
/// above the wait. They cannot move it above an exit, since it might fault. No
/// grid has a second dimension, so this one is never taken.
static void pinLoadsBelow(ImplicitLocOpBuilder &builder) {
  Block *head = builder.getBlock();
  Block *rest = head->splitBlock(builder.getInsertionPoint());
  Block *exit =
      builder.createBlock(head->getParent(), head->getParent()->end());
  LLVM::ReturnOp::create(builder, ValueRange());
  builder.setInsertionPointToEnd(head);
  Integer rows(builder,
               NVVM::GridDimYOp::create(builder, builder.getI32Type()));
  LLVM::CondBrOp::create(builder, rows.equals(1), rest, exit);
}

/// The next kernel may start once this one's blocks have exited. An earlier
/// `launch_dependents` gained an H100 under 1%, and cost some one-wave
/// grids 2%.
static void overlap(LLVM::LLVMFuncOp kernel) {
  ImplicitLocOpBuilder builder(kernel.getLoc(),
                               findFirstAccess(kernel.front()));
  NVVM::GriddepcontrolOp::create(builder, NVVM::GridDepActionKind::wait);

  if (hasInvariantLoad(kernel))
    pinLoadsBelow(builder);
  prefetchTensorMaps(kernel);
  kernel->setAttr(kStartsEarlyAttrName, builder.getUnitAttr());
}

/// Such a grid runs too long to gain, and two such operators were measured 15%
/// slower with a wait in each of their small blocks.
static bool hasManyBlocks(LLVM::LLVMFuncOp kernel) {
  constexpr int64_t kManyBlocks = 1 << 14;
  auto grid = kernel->getAttrOfType<GridAttr>(kGridAttrName);
  return grid && grid.getBlocks() > kManyBlocks;
}

namespace {
struct OverlapLaunches
    : mlir::kgen::impl::OverlapLaunchesPassBase<OverlapLaunches> {
  void runOnOperation() override {
    if (llvm::any_of(getOperation().getOps<LLVM::LLVMFuncOp>(), hasManyBlocks))
      return;
    for (auto kernel : getOperation().getOps<LLVM::LLVMFuncOp>())
      if (kernel->hasAttr(NVVM::NVVMDialect::getKernelFuncAttrName()) &&
          !kernel.isExternal() && !kernel->hasAttr(kStartsEarlyAttrName))
        overlap(kernel);
  }
};
} // namespace
