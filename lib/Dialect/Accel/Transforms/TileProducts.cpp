// Turns a product into loops over blocks, and in each block loops over tiles.

#include "Contraction.h"
#include "Emitter.h"
#include "KGen/Dialect/Accel/Transforms/Passes.h"
#include "KGen/Dialect/KGen/IR/ElementTypes.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::kgen::accel {
#define GEN_PASS_DEF_TILEPRODUCTSPASS
#include "KGen/Dialect/Accel/Transforms/Passes.h.inc"
} // namespace mlir::kgen::accel

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::accel;

constexpr std::array<StringLiteral, 3> dimNames = {"m", "n", "k"};

namespace {
/// An operand's block on the chip. Its columns are cut into panels, which lie
/// one below the other: a single one if the intrinsic takes strides, and
/// otherwise one for each tile.
struct Panels {
  Value buffer;
  Extents panel = {};

  /// They hold for any row, and for the first column of each tile.
  Extents getStrides() const {
    bool isSingle =
        cast<MemRefType>(buffer.getType()).getDimSize(0) == panel[0];
    return {panel[1], isSingle ? 1 : panel[0]};
  }
};

/// A place in the nest of loops.
struct Place {
  /// The start of the block, and how much of it is data, along each index.
  SmallVector<Value> starts;
  SmallVector<int64_t> valid;
  std::array<Panels, 3> operands;
};

class Tiler {
public:
  Tiler(const Accelerator &target, const Contraction &contraction, ProductOp op)
      : target(target), contraction(contraction), matrix(*contraction.matrix),
        blocking(Blocking::choose(target, contraction)), op(op), emit(op) {}

  void run() {
    Place place;
    for (auto [range, step] : llvm::zip(contraction.ranges, blocking.steps)) {
      place.starts.push_back(emit.constant(0));
      place.valid.push_back(std::min(range, step));
    }
    emitLevel(0, place);
  }

private:
  void emitLevel(unsigned depth, Place place);
  Panels createPanels(Role role, const Place &place);
  template <typename TransferOp>
  void transfer(Role role, const Place &place, Value tensor, const View &view);
  void startAccumulator(const Place &place);
  std::string nameLoop(unsigned position) const;
  void multiply(const Place &place);
  void multiplyTile(const Place &place, ArrayRef<Value> corner);

  const Accelerator &target;
  const Contraction &contraction;
  const MatrixIntrinsic &matrix;
  Blocking blocking;
  ProductOp op;
  Emitter emit;
};
} // namespace

/// An edge block gets a smaller buffer at the same address, so that its loads
/// set all of it.
Panels Tiler::createPanels(Role role, const Place &place) {
  Extents extents = target.getUnit(matrix, role);
  for (auto [extent, position] :
       llvm::zip(extents, contraction.getPositions(role)))
    extent *= llvm::divideCeilSigned(place.valid[position], extent);
  int64_t width = matrix.takesStrides ? extents[1] : matrix.getTile(role)[1];
  const MatrixIntrinsic::Operand &operand = matrix.operands[role];
  auto type = MemRefType::get({extents[1] / width * extents[0], width},
                              getStorageType(operand.type, op.getContext()),
                              AffineMap(), emit.getStringAttr(operand.memory));
  return {BufferOp::create(emit, type, blocking.addresses[role]),
          {extents[0], width}};
}

template <typename TransferOp>
void Tiler::transfer(Role role, const Place &place, Value tensor,
                     const View &view) {
  const Panels &panels = place.operands[role];
  auto [rows, columns] = contraction.getPositions(role);
  Extents strides = {view.strides[rows], view.strides[columns]};
  Value corner =
      emit.advance(emit.constant(view.offset), place.starts, view.strides);
  int64_t width = panels.panel[1];
  int64_t padded = llvm::divideCeilSigned(place.valid[columns], width) * width;
  for (const Stretch &stretch : cut(padded, place.valid[columns], width))
    emit.repeat("panel", stretch, [&](Value column) {
      Value offset = emit.advance(corner, column, strides[1]);
      Value at = emit.advance(emit.constant(0), column, panels.panel[0]);
      TransferOp::create(emit, tensor, offset, strides,
                         Extents{place.valid[rows], stretch.valid},
                         panels.buffer, at, panels.panel, nullptr);
    });
}

void Tiler::startAccumulator(const Place &place) {
  if (contraction.addend)
    return transfer<accel::LoadOp>(C, place, op.getAddend(),
                                   *contraction.addend);
  Value buffer = place.operands[C].buffer, zero = emit.constant(0);
  ArrayRef<int64_t> shape = cast<MemRefType>(buffer.getType()).getShape();
  if (matrix.start == Start::Clear)
    ClearOp::create(emit, target.findClear(getMemoryName(buffer))->name, buffer,
                    zero, shape[0]);
  // A load of nothing but padding gives zeros.
  if (matrix.start == Start::Load)
    accel::LoadOp::create(emit, op.getC(), zero, Extents{}, Extents{}, buffer,
                          zero, shape, nullptr);
}

/// `corner` is the tile's place in its block, along each `Dim`.
void Tiler::multiplyTile(const Place &place, ArrayRef<Value> corner) {
  std::array<Value, 3> at;
  for (Role role : kRoles) {
    auto [rows, columns] = matrix.getDims(role);
    at[role] = emit.advance(emit.constant(0), {corner[rows], corner[columns]},
                            place.operands[role].getStrides());
  }
  Value accumulate;
  if (matrix.start == Start::Flag) {
    Value progress = emit.advance(
        corner[K], ArrayRef(place.starts).take_back(contraction.sums),
        SmallVector<int64_t>(contraction.sums, 1));
    accumulate = emit.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ne,
                                                  progress, emit.constant(0));
  }
  MmaOp::create(emit, matrix.name, place.operands[A].buffer, at[A],
                place.operands[B].buffer, at[B], place.operands[C].buffer,
                at[C], accumulate);
}

void Tiler::multiply(const Place &place) {
  auto repeat = [&](Dim dim, function_ref<void(Value)> body) {
    int64_t valid = place.valid[contraction.getPosition(dim)];
    emit.repeat(dimNames[dim], llvm::divideCeilSigned(valid, matrix.shape[dim]),
                matrix.shape[dim], body);
  };
  repeat(M, [&](Value m) {
    repeat(N, [&](Value n) {
      repeat(K, [&](Value k) { multiplyTile(place, {m, n, k}); });
    });
  });
}

std::string Tiler::nameLoop(unsigned position) const {
  for (Dim dim : {M, N, K})
    if (contraction.getPosition(dim) == position)
      return ("block_" + dimNames[dim]).str();
  return position < contraction.getPosition(M) ? "batch" : "term";
}

void Tiler::emitLevel(unsigned depth, Place place) {
  for (Role role : {A, B})
    if (blocking.getDepth(contraction, role) == depth) {
      place.operands[role] = createPanels(role, place);
      transfer<accel::LoadOp>(role, place, role == A ? op.getA() : op.getB(),
                              contraction.views[role]);
    }
  if (depth == blocking.order.size())
    return multiply(place);

  bool enclosesSums = depth + contraction.sums == blocking.order.size();
  if (enclosesSums) {
    place.operands[C] = createPanels(C, place);
    startAccumulator(place);
  }
  unsigned position = blocking.order[depth];
  int64_t range = contraction.ranges[position];
  for (const Stretch &stretch : cut(range, range, blocking.steps[position]))
    emit.repeat(nameLoop(position), stretch, [&](Value start) {
      Place inner = place;
      inner.starts[position] = start;
      inner.valid[position] = stretch.valid;
      emitLevel(depth + 1, std::move(inner));
    });
  if (enclosesSums)
    transfer<accel::StoreOp>(C, place, op.getC(), contraction.views[C]);
}

static LogicalResult checkIntrinsic(ProductOp op,
                                    const MatrixIntrinsic *matrix) {
  if (!matrix)
    return op.emitOpError() << "needs the matrix intrinsic '"
                            << op.getIntrinsic() << "', which the target lacks";
  for (auto [position, tensor] : llvm::enumerate(op->getOperands())) {
    ElementType type = matrix->operands[std::min<size_t>(position, C)].type;
    if (getRuntimeType(getElementTypeOrSelf(tensor)) != type)
      return op.emitOpError()
             << "has " << getElementTypeOrSelf(tensor)
             << " where its intrinsic takes " << ::kgen::getName(type);
  }
  if (op.getAddend() && matrix->start != Start::Load)
    return op.emitOpError("has an addend, but no load starts its accumulator");
  return success();
}

static LogicalResult tileProduct(ProductOp op, const Accelerator &target) {
  const MatrixIntrinsic *matrix = target.findMatrix(op.getIntrinsic());
  if (failed(checkIntrinsic(op, matrix)))
    return failure();
  auto read = [](StridedLayoutAttr view) {
    return View{view.getOffset(), llvm::to_vector(view.getStrides())};
  };
  Contraction contraction{
      matrix,
      llvm::to_vector(op.getRanges()),
      unsigned(op.getSums()),
      {read(op.getAView()), read(op.getBView()), read(op.getCView())},
      op.getAddend() ? std::optional(read(op.getAddendViewAttr()))
                     : std::nullopt};
  Tiler(target, contraction, op).run();
  op.erase();
  return success();
}

namespace {
struct TileProductsPass : accel::impl::TileProductsPassBase<TileProductsPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Accelerator> loaded = loadTarget(getOperation(), target);
    auto visit = [&](ProductOp op) -> WalkResult {
      return tileProduct(op, *loaded);
    };
    if (failed(loaded) || getOperation().walk(visit).wasInterrupted())
      return signalPassFailure();
    (void)applyPatternsGreedily(getOperation(), FrozenRewritePatternSet());
  }
};
} // namespace
