#include "Staging.h"

#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"
#include "KGen/Dialect/Tile/Analysis/LinearCondition.h"
#include "Recompute.h"

#include <numeric>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// How many elements a producer's thread computes at a time.
constexpr int64_t kFillRegisters = 32;

static bool dependsOnRank(Value value) {
  std::optional<SetVector<Operation *>> slice = getCheapSlice(value);
  return !slice || llvm::any_of(*slice, llvm::IsaPred<ClusterRankOp>);
}

/// Whether the blocks of a cluster reach `mma` equally often.
static bool runsInStep(MmaOp mma) {
  for (auto loop = mma->getParentOfType<scf::ForOp>(); loop;
       loop = loop->getParentOfType<scf::ForOp>())
    if (dependsOnRank(loop.getLowerBound()) ||
        dependsOnRank(loop.getUpperBound()))
      return false;
  return true;
}

/// Whether one of the matrices that `value` is computed from is contiguous
/// along `dim`.
static bool isContiguous(Value value, StringAttr dim,
                         ProgressionAnalysis &analysis) {
  return llvm::any_of(*getCheapSlice(value), [&](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    if (!load || getTileDims(load.getType()).size() < 2)
      return false;
    auto run = analysis.get(load.getSubscripts().back(), dim, 2);
    return run && run->step == 1;
  });
}

/// The load that an operand is, in the tiles where any mask of it holds.
static LoadOp findLoad(Value operand) {
  auto mask = operand.getDefiningOp<arith::SelectOp>();
  if (mask && Interior::match(mask.getCondition()))
    operand = mask.getTrueValue();
  return operand.getDefiningOp<LoadOp>();
}

/// The most elements along `dim` that one `cp.async` can take, or 0.
static int64_t findCopyWidth(LoadOp load, StringAttr dim,
                             ProgressionAnalysis &analysis) {
  MemRefType memory = load.getMemory().getType();
  int64_t bits = memory.getElementTypeBitWidth();
  for (int64_t width = 128 / bits; width * bits >= 32; width /= 2) {
    auto isFixed = [&](Value subscript) {
      auto run = analysis.get(subscript, dim, width);
      return run && run->step == 0;
    };
    auto run = analysis.get(load.getSubscripts().back(), dim, width);
    if (run && run->step == 1 &&
        std::gcd(run->alignment, getVectorLimit(memory)) % width == 0 &&
        llvm::all_of(load.getSubscripts().drop_back(), isFixed))
      return width;
  }
  return 0;
}

/// Appends the scalars whose conjunction a tile of conditions repeats.
static bool collectUniform(Value condition, SmallVectorImpl<Value> &scalars) {
  condition = skipBroadcasts(condition);
  if (!isa<ShapedType>(condition.getType())) {
    scalars.push_back(condition);
    return true;
  }
  auto both = condition.getDefiningOp<arith::AndIOp>();
  return both && collectUniform(both.getLhs(), scalars) &&
         collectUniform(both.getRhs(), scalars);
}

/// The conditions of a mask that zeroes all of a tile or none of it; else none.
static SmallVector<Value> findUniformMask(Value operand) {
  SmallVector<Value> conditions;
  auto mask = operand.getDefiningOp<arith::SelectOp>();
  if (!mask ||
      !matchPattern(skipBroadcasts(mask.getFalseValue()), m_PosZeroFloat()) ||
      !collectUniform(mask.getCondition(), conditions))
    return {};
  return conditions;
}

FailureOr<StagedOperand> tile::planStaging(Value operand, MmaOp mma,
                                           int64_t cluster, bool hasTma,
                                           ProgressionAnalysis &analysis) {
  StagedOperand staged{operand, {}};
  Type type = operand.getType();
  LoadOp load = findLoad(operand);
  if (load)
    staged.box = matchBox(load, analysis);

  StringAttr inner = mma.getSummedDim();
  StringAttr outer =
      operand == mma.getRhs() ? mma.getColumnDim() : mma.getRowDim();
  if (operand != mma.getLhs() && operand != mma.getRhs())
    staged.rawFor = mma;
  int64_t panelWidth = SharedType::kLineBytes * 8 /
                       getElementTypeOrSelf(type).getIntOrFloatBitWidth();
  // wgmma transposes only 16-bit elements. Others are turned by the producer.
  bool mayTranspose =
      staged.rawFor || getElementTypeOrSelf(type).getIntOrFloatBitWidth() == 16;
  if (!mayTranspose && staged.box && staged.box->innerDim == outer)
    staged.box.reset();
  if (staged.box ? staged.box->innerDim == outer
                 : mayTranspose && getTileSize(type, outer) % panelWidth == 0 &&
                       (getTileSize(type, inner) % panelWidth != 0 ||
                        isContiguous(operand, outer, analysis)))
    std::swap(inner, outer);
  staged.type = SharedType::getChecked(
      [&] { return mma.emitError(); }, mma.getContext(), outer,
      getTileSize(type, outer), inner, getTileSize(type, inner),
      getElementTypeOrSelf(type));
  if (!staged.type)
    return failure();

  if (!hasTma)
    staged.box.reset();
  if (load && !staged.box)
    staged.width = findCopyWidth(load, inner, analysis);
  if (staged.box || staged.width > 0)
    staged.load = load;
  if (staged.box)
    staged.conditions = findUniformMask(operand);
  staged.isMulticast =
      !staged.needsThreads() && cluster > 1 &&
      staged.type.getOuterSize() % (cluster * SharedType::kSwizzleLines) == 0 &&
      !dependsOnRank(operand) && runsInStep(mma);
  return staged;
}

int64_t tile::countSharedTiles(Value operand, Block *block, scf::ForOp items) {
  /// Each has barriers of its own.
  constexpr int64_t kMostTiles = 32;
  SetVector<Operation *> slice = *getCheapSlice(operand);
  for (Operation *user : items.getInductionVar().getUsers())
    for (; user != items; user = user->getParentOp())
      if (slice.contains(user))
        return 0;
  int64_t tiles = 1;
  for (Operation *op = block->getParentOp(); op != items;
       op = op->getParentOp()) {
    auto loop = dyn_cast<scf::ForOp>(op);
    std::optional<APInt> trips =
        loop ? loop.getStaticTripCount() : std::nullopt;
    if (!trips || trips->ugt(kMostTiles) ||
        (tiles *= trips->getSExtValue()) > kMostTiles)
      return 0;
  }
  return tiles;
}

static SmallVector<Value> buildOrigin(ImplicitLocOpBuilder &builder,
                                      ValueRange subscripts,
                                      const IRMapping &indices) {
  Recomputer origin(builder, LayoutAttr::get(builder.getContext(), {}),
                    indices);
  return llvm::map_to_vector(subscripts,
                             [&](Value each) { return origin.get(each); });
}

/// A warpgroup covers some lines at a time, 16 bytes of each panel a thread.
static LayoutAttr getFillLayout(SharedType type, int64_t registers) {
  constexpr int64_t kPieceBytes = 16;
  int64_t pieces = type.getLineBytes() / kPieceBytes;
  int64_t panels = type.getInnerSize() / type.getPanelWidth();
  int64_t piece = type.getPanelWidth() / pieces;
  int64_t lines = std::gcd(type.getOuterSize(), kWarpgroupSize / pieces);
  int64_t repeats =
      std::gcd(type.getOuterSize() / lines,
               std::max<int64_t>(registers / (panels * piece), 1));
  MLIRContext *context = type.getContext();
  return LayoutAttr::get(
      context,
      {SpreadAttr::get(
           context, type.getOuterDim(),
           {Digit::registers(repeats), Digit::threads(lines, pieces)}),
       SpreadAttr::get(context, type.getInnerDim(),
                       {Digit::registers(panels), Digit::threads(pieces, 1),
                        Digit::registers(piece)})});
}

static void buildBoxCopy(ImplicitLocOpBuilder &builder,
                         const StagedOperand &operand, Value matrix,
                         IRMapping indices) {
  // A box that starts here is all zeros.
  constexpr int64_t kOutside = -(1 << 20);
  LoadOp load = operand.load;
  const Box &box = *operand.box;
  if (operand.halo)
    indices.map(operand.halo->tap,
                Value(Integer(builder, operand.halo->firstTap)));
  SmallVector<Value> origin =
      buildOrigin(builder, load.getSubscripts(), indices);
  for (Value condition : buildOrigin(builder, operand.conditions, indices))
    origin.back() =
        Integer(builder, condition).select({builder, origin.back()}, kOutside);
  CopyAsyncOp::create(
      builder, load.getMemory(), origin, box.outerPosition, matrix,
      operand.isMulticast,
      box.walk ? buildOrigin(builder, box.pixels, indices).front() : Value(),
      box.walk);
}

static void buildCopy(ImplicitLocOpBuilder &builder,
                      const StagedOperand &operand, Value matrix,
                      const IRMapping &indices) {
  LoadOp load = operand.load;
  if (operand.box)
    return buildBoxCopy(builder, operand, matrix, indices);
  // Its elements take no registers, so a thread issues all of its share.
  SharedType type = operand.type;
  LayoutAttr layout =
      getFillLayout(type, type.getOuterSize() * type.getInnerSize());
  Recomputer whole(builder, layout, indices);
  GatherAsyncOp::create(
      builder, load.getMemory(),
      llvm::map_to_vector(load.getSubscripts(),
                          [&](Value each) { return whole.get(each); }),
      matrix, layout, operand.width);
}

static void buildStashes(ImplicitLocOpBuilder &builder,
                         const StagedOperand &operand, Value matrix,
                         const IRMapping &indices) {
  LayoutAttr layout = getFillLayout(operand.type, kFillRegisters);
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, value, 64);
  };
  auto loop = scf::ForOp::create(
      builder, constant(0), constant(operand.type.getOuterSize()),
      constant(countPositions(layout.getSpreads().front().getDigits())));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  Recomputer lines(builder, layout, indices);
  lines.shift(operand.type.getOuterDim(), loop.getInductionVar());
  StashOp::create(builder, lines.get(operand.value), matrix,
                  loop.getInductionVar());
}

void tile::buildFill(ImplicitLocOpBuilder &builder,
                     const StagedOperand &operand, Value matrix,
                     const IRMapping &indices) {
  if (!operand.load)
    return buildStashes(builder, operand, matrix, indices);
  if (!operand.isMasked())
    return buildCopy(builder, operand, matrix, indices);

  Recomputer whole(builder, getLayout(operand.value.getType()), indices);
  Value mask =
      whole.get(operand.value.getDefiningOp<arith::SelectOp>().getCondition());
  auto branch =
      scf::IfOp::create(builder, Interior::match(mask)->build(builder),
                        /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  buildCopy(builder, operand, matrix, indices);
  builder.setInsertionPointToStart(branch.elseBlock());
  buildStashes(builder, operand, matrix, indices);
}

void tile::tryStoreAsync(StoreOp store, StringAttr rows,
                         ProgressionAnalysis &analysis) {
  Type type = store.getValue().getType();
  MemRefType memory = store.getMemory().getType();
  std::optional<Box> box = matchMatrix(store.getSubscripts(), type, analysis);
  if (!box || (box->outerDim != rows && box->innerDim != rows))
    return;
  // stmatrix transposes only 16-bit elements.
  bool isTransposed = box->innerDim == rows;
  int64_t bytes = memory.getElementTypeBitWidth() / 8;
  if ((isTransposed && bytes != 2) ||
      getTileSize(type, isTransposed ? box->outerDim : box->innerDim) * bytes <
          SharedType::kLineBytes ||
      !llvm::all_of(
          store.getSubscripts(),
          [](Value each) { return getCheapSlice(each).has_value(); }))
    return;
  // What follows a view's row is another's, so TMA may write only whole pieces.
  bool endsInPiece = getVectorLimit(memory) * bytes % 16 != 0;
  ImplicitLocOpBuilder builder(store.getLoc(), store);
  StoreAsyncOp::create(
      builder, store.getValue(), rows, store.getMemory(),
      buildOrigin(builder, store.getSubscripts(), {}), box->outerPosition,
      endsInPiece ||
          !isAlignedForTma(memory, store.getSubscripts(), type, *box, analysis),
      isTransposed);
  store.erase();
}
