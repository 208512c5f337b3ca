// Covers each padded load and store with calls that the target allows.

#include "Emitter.h"
#include "KGen/Conversion/Names.h"
#include "KGen/Dialect/Accel/Transforms/Passes.h"
#include "KGen/Dialect/KGen/IR/ElementTypes.h"
#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/Utils/Remarks.h"
#include "Routes.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::kgen::accel {
#define GEN_PASS_DEF_LEGALIZETRANSFERSPASS
#include "KGen/Dialect/Accel/Transforms/Passes.h.inc"
} // namespace mlir::kgen::accel

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::accel;

namespace {
/// A transfer, and where it starts.
struct Part : Transfer {
  Value tensor, offset, buffer, at;
};

/// The staging tiles of a kernel, which are further arguments: one a type.
class Staging {
public:
  explicit Staging(KernelOp kernel) : kernel(kernel) {}

  /// A tile of at least that many elements.
  Value reserve(Type element, int64_t count);

  /// Says once why the host has a hand in moving `part`.
  void explain(const Part &part, StringRef reason);

  /// Gives the kernel's launches the workspace for the tiles.
  void extendLaunches(ModuleOp module);

private:
  KernelOp kernel;
  llvm::MapVector<Type, Value> tiles;
  llvm::StringSet<> reasons;
};

class Legalizer {
public:
  Legalizer(const Accelerator &target, Staging &staging, Operation *op)
      : target(target), staging(staging), emit(op) {}

  LogicalResult legalize(Part part);

private:
  LogicalResult move(const Part &part);
  LogicalResult stage(const Part &part);
  StringRef findObstacle(Part part) const;
  Part getPart(const Part &whole, ValueRange start, Extents extents,
               Extents valid);
  void forEachPiece(const Part &part, const Route &route,
                    function_ref<void(Part)> body);
  void emitCall(Part piece, const Route &route);

  const Accelerator &target;
  Staging &staging;
  Emitter emit;
};
} // namespace

Value Staging::reserve(Type element, int64_t count) {
  auto type = MemRefType::get(count, element);
  Value &tile = tiles[element];
  if (!tile) {
    tile = kernel.getBody()->addArgument(type, kernel.getLoc());
    describe(tile, "staging");
  }
  if (cast<MemRefType>(tile.getType()).getNumElements() < count)
    tile.setType(type);
  return tile;
}

void Staging::explain(const Part &part, StringRef reason) {
  std::string text =
      ("the host stages blocks " +
       Twine(part.direction == Direction::Load ? "for '" : "from '") +
       part.memory->name + "', since " + reason)
          .str();
  if (reasons.insert(text).second)
    remarkRefusal(kernel.getLoc(), kernel.getName(), "direct DMA", text);
}

void Staging::extendLaunches(ModuleOp module) {
  module.walk([&](LaunchOp launch) {
    if (tiles.empty() || launch.getKernel() != kernel.getName())
      return;
    Emitter emit(launch);
    SmallVector<Value> destinations = launch.getDestinations();
    for (auto [element, tile] : tiles) {
      int64_t count = cast<MemRefType>(tile.getType()).getNumElements();
      destinations.push_back(AllocOp::create(
          emit, RankedTensorType::get(count, element), emit.constant(count)));
    }
    auto extended = LaunchOp::create(emit, ValueRange(destinations).getTypes(),
                                     launch.getKernel(), launch.getArguments(),
                                     destinations);
    launch->replaceAllUsesWith(extended.getResults().drop_back(tiles.size()));
    launch.erase();
  });
}

Part Legalizer::getPart(const Part &whole, ValueRange start, Extents extents,
                        Extents valid) {
  Part part = whole;
  part.extents = extents;
  part.valid = valid;
  part.at = emit.advance(whole.at, start, {whole.pitch, 1});
  // Even a call that reads nothing points into its tensor.
  if (part.isAllPadding()) {
    part.valid = {0, 0};
    part.offset = emit.constant(0);
  } else {
    part.offset = emit.advance(whole.offset, start, whole.strides);
  }
  part.divisor = getDivisor(part.offset);
  return part;
}

void Legalizer::forEachPiece(const Part &part, const Route &route,
                             function_ref<void(Part)> body) {
  auto cutAlong = [&](unsigned dim) {
    return cut(route.covered[dim],
               std::min(route.covered[dim], part.valid[dim]), route.step[dim]);
  };
  for (const Stretch &rows : cutAlong(0))
    for (const Stretch &columns : cutAlong(1)) {
      if (part.direction == Direction::Store && rows.valid * columns.valid == 0)
        continue;
      emit.repeat("row", rows, [&](Value row) {
        emit.repeat("column", columns, [&](Value column) {
          body(getPart(part, {row, column}, {rows.extent, columns.extent},
                       {rows.valid, columns.valid}));
        });
      });
    }
}

void Legalizer::emitCall(Part piece, const Route &route) {
  // A stride that no element follows must still be a legal one.
  for (auto [stride, packed, valid] : llvm::zip(
           piece.strides, getPackedStrides(route, piece.type), piece.valid))
    if (valid <= 1)
      stride = packed;
  auto create = [&]<typename TransferOp>(TransferOp) {
    TransferOp::create(emit, piece.tensor, piece.offset, piece.strides,
                       piece.valid, piece.buffer, piece.at, piece.extents,
                       emit.getStringAttr(route.dma->name));
  };
  piece.direction == Direction::Load ? create(accel::LoadOp())
                                     : create(accel::StoreOp());
}

/// Takes away one difficulty after another, until there is a route.
StringRef Legalizer::findObstacle(Part part) const {
  if (part.isAllPadding())
    return "no intrinsic can fill or clear them";
  part.valid = part.extents;
  if (findDirectRoute(target, part))
    return hasFreeExtents(target, part)
               ? "no intrinsic can fill or clear their edges"
               : "their edges are smaller than the intrinsic's fixed shape";
  if (part.strides[1] != 1 && part.extents[1] > 1)
    return "no intrinsic can gather a tile's row from scattered elements";
  return "the tensor's rows overlap, or are not aligned as an intrinsic needs";
}

LogicalResult Legalizer::stage(const Part &part) {
  std::optional<Route> route = findStagedRoute(target, part);
  if (!route)
    return emit.emitError("the target has no intrinsic that moves this block");
  staging.explain(part, findObstacle(part));
  Extents packed = getPackedStrides(*route, part.type);
  Value tile = staging.reserve(
      getStorageType(part.type, emit.getContext()),
      std::max(route->step[0] * packed[0], route->step[1] * packed[1]));
  Value zero = emit.constant(0);
  forEachPiece(part, *route, [&](const Part &piece) {
    Part staged = piece;
    std::tie(staged.tensor, staged.offset) = std::pair(tile, zero);
    std::tie(staged.strides, staged.valid) = std::pair(packed, piece.extents);
    if (part.direction == Direction::Load)
      HostCopyOp::create(emit, piece.tensor, piece.offset, piece.strides,
                         piece.valid, tile, zero, packed, piece.extents);
    emitCall(staged, *route);
    if (part.direction == Direction::Store)
      HostCopyOp::create(emit, tile, zero, packed, piece.valid, piece.tensor,
                         piece.offset, piece.strides, piece.valid);
  });
  return success();
}

LogicalResult Legalizer::move(const Part &part) {
  if (llvm::is_contained(part.extents, 0) ||
      (part.direction == Direction::Store && part.isAllPadding()))
    return success();
  std::optional<Route> route = findDirectRoute(target, part);
  if (!route)
    return stage(part);
  forEachPiece(part, *route, [&](Part piece) { emitCall(piece, *route); });

  auto moveRest = [&](Extents start, Extents end) {
    Extents extents, valid;
    for (unsigned dim : {0, 1}) {
      extents[dim] = end[dim] - start[dim];
      valid[dim] =
          std::clamp<int64_t>(part.valid[dim] - start[dim], 0, extents[dim]);
    }
    return move(getPart(part,
                        {emit.constant(start[0]), emit.constant(start[1])},
                        extents, valid));
  };
  auto [rows, columns] = route->covered;
  return success(succeeded(moveRest({0, columns}, {rows, part.extents[1]})) &&
                 succeeded(moveRest({rows, 0}, part.extents)));
}

LogicalResult Legalizer::legalize(Part part) {
  if (!part.isPadded() ||
      !(hasFreeExtents(target, part) || part.isAllPadding()))
    return move(part);
  if (part.direction == Direction::Load) {
    std::optional<Route> route = findDirectRoute(target, part);
    const ClearIntrinsic *clear = target.findClear(part.memory->name);
    if ((route && route->dma->fills) || !clear || part.extents[1] != part.pitch)
      return move(part);
    ClearOp::create(emit, clear->name, part.buffer, part.at, part.extents[0]);
  }
  part.extents = part.valid;
  return move(part);
}

static LogicalResult legalize(auto op, Direction direction,
                              const Accelerator &target, Staging &staging) {
  if (op.getIntrinsic())
    return success();
  MemRefType buffer = op.getBuffer().getType();
  const ChipMemory *memory = target.findMemory(getMemoryName(op.getBuffer()));
  std::optional<ElementType> type = getRuntimeType(buffer.getElementType());
  if (!memory || !type)
    return op.emitOpError() << "uses " << buffer << ", which the target lacks";
  Transfer transfer{direction,
                    *type,
                    memory,
                    buffer.getDimSize(1),
                    toExtents(op.getExtents()),
                    toExtents(op.getValid()),
                    toExtents(op.getStrides()),
                    getDivisor(op.getOffset())};
  if (failed(Legalizer(target, staging, op)
                 .legalize({transfer, op.getTensor(), op.getOffset(),
                            op.getBuffer(), op.getAt()})))
    return failure();
  op.erase();
  return success();
}

static LogicalResult legalize(KernelOp kernel, const Accelerator &target) {
  Staging staging(kernel);
  WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
    if (auto load = dyn_cast<accel::LoadOp>(op))
      return legalize(load, Direction::Load, target, staging);
    if (auto store = dyn_cast<accel::StoreOp>(op))
      return legalize(store, Direction::Store, target, staging);
    return success();
  });
  staging.extendLaunches(kernel->getParentOfType<ModuleOp>());
  return failure(result.wasInterrupted());
}

namespace {
struct LegalizeTransfersPass
    : accel::impl::LegalizeTransfersPassBase<LegalizeTransfersPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Accelerator> loaded = loadTarget(getOperation(), target);
    if (failed(loaded))
      return signalPassFailure();
    for (KernelOp kernel : getOperation().getOps<KernelOp>())
      if (failed(legalize(kernel, *loaded)))
        return signalPassFailure();
    (void)applyPatternsGreedily(getOperation(), FrozenRewritePatternSet());
  }
};
} // namespace
