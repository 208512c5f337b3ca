#include "Rings.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// The shared memory that the lowering will need besides the rings, at most.
static int64_t countReservedBytes(KernelOp kernel, TensorCoresAttr choice) {
  constexpr int64_t kBarrierBytes = 1024;
  int64_t staging = 0, exchange = 0;
  if (!storesAfterProducts(kernel))
    staging = choice.getWarpgroups() * kStagingBytesPerWarpgroup;
  kernel.walk([&](ReduceOp reduce) {
    if (getTileSize(reduce.getType(0), choice.getRows()) == 1)
      for (Type part : reduce.getResultTypes())
        exchange += 2 * getLayout(part).countRegisters() * sizeof(int64_t) *
                    (choice.getWarpgroups() + 1) * kWarpgroupSize;
  });
  return kBarrierBytes + staging + exchange;
}

/// If all items share an operand, and it leaves the other room
/// for a pipeline, gives it a ring that holds all of it. Gives that ring's
/// bytes.
static int64_t keepResident(std::vector<Ring> &rings, scf::ForOp items,
                            TensorCoresAttr choice, int64_t spare) {
  constexpr int64_t kLeastStages = 4;

  for (Ring &ring : rings) {
    for (StagedOperand &operand : ring.operands) {
      int64_t slots = countSharedTiles(operand.value, ring.block, items);
      int64_t bytes = slots * operand.type.getFootprint(), otherBytes = 0;
      for (Ring &each : rings)
        for (const StagedOperand &other : each.operands)
          otherBytes += &other == &operand ? 0 : other.type.getFootprint();
      if (slots == 0 ||
          bytes + std::max(choice.getStages(), kLeastStages) * otherBytes >
              spare)
        continue;
      operand.isMulticast = false;
      Ring kept{.block = ring.block,
                .phase = ring.phase,
                .operands = {operand},
                .stages = slots,
                .isResident = true};
      ring.operands.erase(&operand);
      llvm::erase_if(rings, [](Ring &each) { return each.operands.empty(); });
      rings.push_back(std::move(kept));
      return bytes;
    }
  }
  return 0;
}

/// The rings of the innermost loops are deepened first. An operand that lasts
/// through an inner loop is needed seldom, and gets a second slot if one is
/// left.
void tile::chooseStages(std::vector<Ring> &rings, KernelOp kernel,
                        TensorCoresAttr choice, int64_t sharedBytes,
                        scf::ForOp items, bool mayKeep) {
  constexpr int64_t kMaxStages = 8;
  int64_t spare = sharedBytes - countReservedBytes(kernel, choice);
  if (items && mayKeep)
    spare -= keepResident(rings, items, choice, spare);
  auto deepen = [&](ArrayRef<Ring *> group, int64_t most, bool mustFit) {
    int64_t bytes = 0;
    for (Ring *ring : group)
      for (const StagedOperand &operand : ring->operands)
        bytes += operand.type.getFootprint();
    int64_t extra = mustFit && bytes > 0
                        ? std::clamp<int64_t>(spare / bytes, 0, most - 1)
                        : most - 1;
    spare -= extra * bytes;
    for (Ring *ring : group)
      ring->stages += extra;
  };

  SmallVector<Ring *> inner, outer;
  for (Ring &ring : rings) {
    if (ring.isResident)
      continue;
    bool isOuter =
        !ring.hasHalo() && llvm::any_of(rings, [&](const Ring &other) {
          return ring.block->getParent()->isProperAncestor(
              other.block->getParent());
        });
    (isOuter ? outer : inner).push_back(&ring);
    for (const StagedOperand &operand : ring.operands)
      spare -= operand.type.getFootprint();
  }
  bool isOpen = choice.getStages() == 0;
  deepen(inner, isOpen ? kMaxStages : choice.getStages(), /*mustFit=*/isOpen);
  deepen(outer, items ? 2 : 1, /*mustFit=*/true);
}
