// Gathers the rows that share a large operand, as grouped heads share a cache,
// into one dimension that the operand lacks. One tile can then take them all.

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "Reindexer.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_PACKROWSPASS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

namespace {

/// So many rows fill a tensor core's tile by themselves.
constexpr int64_t kFullTile = 64;

struct Packing {
  IotaOp grouped;
  /// `grouped // members`.
  Value group;
  int64_t members;
  /// The other rows that share the operand, each of static size.
  SmallVector<IotaOp> folded = {};
  int64_t rowsPerMember = 1;
};

} // namespace

static ReadOp findLargestRead(KernelOp kernel) {
  KernelBuilder dims(kernel);
  auto count = [&](ReadOp read) {
    double elements = 1;
    for (StringAttr dim : getDims(read))
      elements *= static_cast<double>(dims.getIota(dim).getExpectedSize());
    return elements;
  };
  ReadOp largest;
  for (ReadOp read : kernel.getOps<ReadOp>())
    if (!largest || count(read) > count(largest))
      largest = read;
  return largest;
}

/// Whether every reduction and write varies along `iota`, and no write is
/// contiguous along it.
static bool isOuterRow(KernelOp kernel, Value iota) {
  return llvm::all_of(kernel.getOps(), [&](Operation &op) {
    if (auto write = dyn_cast<WriteOp>(op))
      return llvm::is_contained(write.getSubscripts(), iota) &&
             write.getSubscripts().back() != iota;
    return getReducedDims(&op).empty() ||
           hasDim(op.getResult(0), getDims(iota).front());
  });
}

static bool usesOnlyGroup(ReadOp read, const Packing &packing) {
  DenseSet<Value> perMember{packing.grouped->getResult(0)};
  for (Operation &op : *read->getBlock())
    if (!llvm::is_contained(op.getResults(), packing.group) &&
        llvm::any_of(op.getOperands(),
                     [&](Value each) { return perMember.contains(each); }))
      perMember.insert_range(op.getResults());
  return hasDim(read, getDims(packing.group).front()) &&
         !perMember.contains(read);
}

static std::optional<Packing> match(KernelOp kernel, Value group,
                                    ReadOp shared) {
  MappedOp division = getMappedOp(group);
  if (!division.is<FloorDivOp>())
    return std::nullopt;
  Packing packing{division.operands[0].getDefiningOp<IotaOp>(), group,
                  getConstantIntValue(division.operands[1]).value_or(0)};
  if (!packing.grouped || packing.grouped.getSize() || packing.members < 2 ||
      packing.grouped.getExpectedSize() % packing.members != 0 ||
      !isOuterRow(kernel, packing.grouped) || !usesOnlyGroup(shared, packing))
    return std::nullopt;
  for (IotaOp iota : kernel.getOps<IotaOp>()) {
    if (hasDim(shared, iota.getDim()) || !isOuterRow(kernel, iota))
      continue;
    int64_t size = iota.getExpectedSize();
    if (size >= kFullTile / packing.rowsPerMember)
      return std::nullopt;
    if (!iota.getSize() && size > 1) {
      packing.folded.push_back(iota);
      packing.rowsPerMember *= size;
    }
  }
  return packing;
}

static void pack(KernelOp kernel, Packing packing) {
  Reindexer reindexer(kernel);
  KernelBuilder &builder = reindexer.getBuilder();
  auto addDim = [&](const Twine &name, int64_t size) -> Value {
    return builder.addDim(name.str(), builder.getI64IntegerAttr(size), size);
  };
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, value, 64);
  };
  Value group, row;
  for (IotaOp iota : reindexer.getOld().getOps<IotaOp>()) {
    StringRef name = iota.getDim();
    if (iota == packing.grouped) {
      group = addDim(name + "_group", iota.getExpectedSize() / packing.members);
      row = addDim(name + "_row", packing.members * packing.rowsPerMember);
    } else if (!llvm::is_contained(packing.folded, iota)) {
      reindexer.keep(iota);
    }
  }

  Value member = row;
  for (IotaOp iota : llvm::reverse(packing.folded)) {
    Value size = constant(iota.getExpectedSize());
    reindexer.substitute(iota, builder.apply<ModOp>({member, size}));
    member = builder.apply<FloorDivOp>({member, size});
  }
  Value first =
      builder.apply<arith::MulIOp>({group, constant(packing.members)});
  // Padded rows would otherwise be written over the next group's.
  reindexer.substitute(
      packing.grouped,
      builder.mask(builder.apply<arith::AddIOp>({first, member}), {}, row,
                   constant(-1)));
  reindexer.substitute(packing.group, group);
  reindexer.rewriteWrites();
  eraseDeadOps(kernel);
}

namespace {
struct PackRows : mlir::kgen::impl::PackRowsPassBase<PackRows> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    ReadOp shared = findLargestRead(kernel);
    if (!shared || !Reindexer::accepts(kernel) || !hasReductions(kernel))
      return;
    for (linalg::GenericOp op : kernel.getOps<linalg::GenericOp>())
      if (std::optional<Packing> packing =
              match(kernel, op.getResult(0), shared))
        return pack(kernel, *packing);
  }
};
} // namespace
