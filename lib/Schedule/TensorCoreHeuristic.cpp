// Schedules for wgmma: each way to orient and size the tiles is priced by a
// small model of one multiprocessor, and the cheapest wins.

#include "Heuristics.h"

using namespace mlir;
using namespace mlir::kgen;

namespace {

/// One panel of shared memory, and one wgmma's rows.
constexpr int64_t kPanel = 64;
constexpr int64_t kMaxColumns = 256;
constexpr int64_t kMaxStages = 8;
/// What the staging of stores and the barriers take from shared memory.
constexpr int64_t kStagingBytesPerWarpgroup = 16384;
constexpr int64_t kBarrierBytes = 1024;
/// Below this share of useful work in a tile, ordinary cores do better.
constexpr double kLeastUse = 1.0 / 128;

/// The dimensions of one contraction that are tiled, besides the rows.
struct Roles {
  linalg::ContractOp op;
  StringAttr columns;
  StringAttr summed;
};

struct Shape {
  int64_t rows;
  int64_t columns;
  int64_t warpgroups;
  bool pingPong;
};

/// The kernel with one choice of the rows.
class Orientation {
public:
  static std::optional<Orientation> match(const KernelFacts &facts,
                                          StringAttr rows);

  /// The schedule for a shape and its estimated clocks, if it fits the target.
  std::optional<std::pair<double, Schedule>> price(Shape shape,
                                                   const Target &target) const;

private:
  Orientation(const KernelFacts &facts, StringAttr rows)
      : facts(facts), rows(rows) {}

  bool holdsOnlyMatrices() const;
  bool needsWholePanels(StringAttr dim) const;
  bool needsWholeTiles(StringAttr dim) const;
  NamedSizes getTile(Shape shape) const;
  std::optional<int64_t> countStages(const NamedSizes &tile, Shape shape,
                                     const Target &target) const;
  double countTiles(Value value, const NamedSizes &tile) const;
  double getEpilogueClocks() const;

  const KernelFacts &facts;
  StringAttr rows;
  SmallVector<Roles> products;
  /// Whether one product's operand is computed from another's result.
  bool isChained = false;
};

} // namespace

/// The largest of the dimensions that `accepts`, the last among equals.
static StringAttr findLargest(const KernelFacts &facts,
                              function_ref<bool(StringAttr)> accepts) {
  const DimFacts *best = nullptr;
  for (const DimFacts &dim : facts.dims)
    if (accepts(dim.name) && (!best || dim.size >= best->size))
      best = &dim;
  return best ? best->name : StringAttr();
}

std::optional<Orientation> Orientation::match(const KernelFacts &facts,
                                              StringAttr rows) {
  Orientation result(facts, rows);
  for (linalg::ContractOp op : facts.contractions) {
    Value lhs = op.getInputs()[0], rhs = op.getInputs()[1];
    if (!hasDim(lhs, rows))
      std::swap(lhs, rhs);
    if (!hasDim(lhs, rows) || hasDim(rhs, rows) || facts.followsReduction(rhs))
      return std::nullopt;
    result.isChained |= facts.followsReduction(lhs);
    result.products.push_back(
        {op,
         findLargest(facts,
                     [&](StringAttr dim) {
                       return hasDim(rhs, dim) && !hasDim(lhs, dim);
                     }),
         findLargest(facts, [&](StringAttr dim) {
           return hasDim(rhs, dim) && !hasDim(op.getResult(0), dim);
         })});
  }
  return result.holdsOnlyMatrices() ? std::optional(result) : std::nullopt;
}

/// Whether every tile has at most two dimensions and, unless it goes straight
/// to shared memory, at most one besides the rows.
bool Orientation::holdsOnlyMatrices() const {
  NamedSizes tile = getTile({kPanel, kPanel, 1, false});
  auto countColumns = [&](Value value) {
    return llvm::count_if(getDims(value), [&](StringAttr dim) {
      return dim != rows && tile.contains(dim);
    });
  };
  SetVector<Value> held;
  for (WriteOp write : KernelOp(facts.kernel).getOps<WriteOp>())
    held.insert_range(write->getOperands());
  for (size_t next = 0; next < held.size(); ++next) {
    Operation *op = held[next].getDefiningOp();
    if (countColumns(held[next]) > 1)
      return false;
    for (Value operand : op ? op->getOperands() : ValueRange()) {
      if (!isa<linalg::ContractOp>(op) || facts.followsReduction(operand))
        held.insert(operand);
      else if (countColumns(operand) + hasDim(operand, rows) != 2)
        return false;
    }
  }
  return true;
}

bool Orientation::needsWholePanels(StringAttr dim) const {
  return llvm::any_of(products, [&](Roles product) {
    return product.summed == dim ||
           llvm::any_of(product.op.getInputs(), [&](Value operand) {
             if (auto mask = operand.getDefiningOp<MaskOp>())
               operand = mask.getValue();
             auto read = operand.getDefiningOp<ReadOp>();
             return read && getContiguousDim(read.getSource(),
                                             read.getSubscripts()) == dim;
           });
  });
}

/// Whether padding would mask an operand that TMA could otherwise fetch.
bool Orientation::needsWholeTiles(StringAttr dim) const {
  const DimFacts &own = facts.get(dim);
  return !own.isDynamic && own.size % kPanel == 0 &&
         llvm::any_of(products, [&](Roles product) {
           return product.summed == dim &&
                  llvm::any_of(product.op.getInputs(), [&](Value operand) {
                    auto mask = operand.getDefiningOp<MaskOp>();
                    return mask && mask.getConditions().empty() &&
                           mask.getValue().getDefiningOp<ReadOp>();
                  });
         });
}

NamedSizes Orientation::getTile(Shape shape) const {
  NamedSizes tile;
  tile[rows] = shape.rows;
  tile[products.front().columns] = shape.columns;
  auto getWhole = [&](StringAttr dim) {
    return std::min<int64_t>(llvm::alignTo(facts.get(dim).size, kPanel),
                             kMaxColumns);
  };
  // In a chain, anything but the whole would repeat the first product, or the
  // loads of its rows.
  for (Roles product : products)
    tile.try_emplace(product.columns, getWhole(product.columns));
  for (Roles product : products)
    tile.try_emplace(product.summed,
                     isChained && facts.get(product.summed).size <= kMaxColumns
                         ? getWhole(product.summed)
                         : kPanel);
  return tile;
}

double Orientation::countTiles(Value value, const NamedSizes &tile) const {
  double count = 1;
  for (StringAttr dim : getDims(value))
    count *= static_cast<double>(llvm::divideCeil(
        facts.get(dim).size, std::max<int64_t>(tile.lookup(dim), 1)));
  return count;
}

std::optional<int64_t> Orientation::countStages(const NamedSizes &tile,
                                                Shape shape,
                                                const Target &target) const {
  SetVector<Value> staged;
  for (Roles product : products)
    for (Value operand : product.op.getInputs())
      if (!facts.followsReduction(operand))
        staged.insert(operand);
  int64_t slotBytes = 0;
  int64_t spare = target.sharedBytes - kBarrierBytes -
                  shape.warpgroups * kStagingBytesPerWarpgroup;
  for (Value operand : staged) {
    int64_t bytes = 2;
    for (StringAttr dim : getDims(operand))
      bytes *= std::max<int64_t>(tile.lookup(dim), 1);
    auto isWalked = [&](StringAttr dim) {
      const DimFacts &own = facts.get(dim);
      return !own.isRow && (own.isDynamic || own.size > tile.lookup(dim));
    };
    bool isLoadedOnce = llvm::none_of(getDims(operand), isWalked) &&
                        llvm::any_of(staged, [&](Value other) {
                          return llvm::any_of(getDims(other), isWalked);
                        });
    (isLoadedOnce ? spare : slotBytes) += isLoadedOnce ? -bytes : bytes;
  }
  int64_t stages = std::min(spare / slotBytes, kMaxStages);
  return stages >= 2 ? std::optional(stages) : std::nullopt;
}

/// The clocks that a multiprocessor spends on an element of a product's result.
double Orientation::getEpilogueClocks() const {
  constexpr double kStore = 0.06, kLoad = 0.08, kSpecial = 1.0 / 16,
                   kSimple = 1.0 / 128;
  double clocks = 0;
  StringAttr columns = products.front().columns;
  for (Operation &op : KernelOp(facts.kernel).getOps()) {
    if (auto write = dyn_cast<WriteOp>(op)) {
      bool isTransposed = getContiguousDim(write.getDestination(),
                                           write.getSubscripts()) == rows;
      clocks += isTransposed ? 8 * kStore : kStore;
    } else if (hasDim(op.getResult(0), rows) &&
               hasDim(op.getResult(0), columns)) {
      op.walk([&](Operation *each) {
        if (isa<math::MathDialect>(each->getDialect()) ||
            isa<arith::DivFOp>(each))
          clocks += kSpecial;
        else if (each->hasTrait<OpTrait::Elementwise>())
          clocks += kSimple;
      });
      clocks += isa<ReadOp>(op) ? kLoad : 0;
    }
  }
  return clocks;
}

std::optional<std::pair<double, Schedule>>
Orientation::price(Shape shape, const Target &target) const {
  constexpr double kProductsPerClock = 2048;
  // Fetching a tile's edges costs as much as this many more rows and columns.
  constexpr double kEdge = 40;
  constexpr double kStartClocks = 600;

  StringAttr columns = products.front().columns;
  Schedule schedule;
  schedule.tile = getTile(shape);
  std::optional<int64_t> stages = countStages(schedule.tile, shape, target);
  if (!stages || (shape.columns % kPanel != 0 && needsWholePanels(columns)) ||
      (facts.get(columns).size % shape.columns != 0 &&
       needsWholeTiles(columns)))
    return std::nullopt;

  // What a thread holds: every accumulator, and a chained operand at half size.
  int64_t registers = isChained ? shape.columns / 2 : 0;
  double multiply = 0, useful = 0, padded = 0;
  for (Roles product : products) {
    registers += schedule.tile[product.columns];
    double steps = countTiles(product.op.getResult(0), schedule.tile);
    for (StringAttr dim : getReducedDims(product.op))
      steps *= static_cast<double>(
          llvm::divideCeil(facts.get(dim).size,
                           std::max<int64_t>(schedule.tile.lookup(dim), 1)));
    auto height = static_cast<double>(shape.rows);
    auto width = static_cast<double>(schedule.tile[product.columns]);
    double depth = steps * static_cast<double>(schedule.tile[product.summed]);
    multiply += depth * (height * width + kEdge * (height + width)) /
                (1.47 * kProductsPerClock);
    padded += depth * height * width;
    useful += facts.count(getDims(product.op.getResult(0))) *
              facts.count(getReducedDims(product.op));
  }
  registers =
      registers * shape.rows / (128 * (shape.pingPong ? 1 : shape.warpgroups));
  if (registers > (isChained ? 176 : 128) || useful < padded * kLeastUse)
    return std::nullopt;

  double items = 1;
  for (const DimFacts &dim : facts.dims)
    if (dim.isRow)
      items *= static_cast<double>(llvm::divideCeil(
          dim.size, std::max<int64_t>(schedule.tile.lookup(dim.name), 1)));
  double finish =
      getEpilogueClocks() * static_cast<double>(shape.rows * shape.columns) *
          countTiles(linalg::ContractOp(products.front().op).getResult(0),
                     schedule.tile) /
          items +
      kStartClocks;
  multiply /= items;
  double waves = std::ceil(items / static_cast<double>(target.multiprocessors));
  // A consumer on its own takes twice as long over an epilogue.
  double clocks = shape.pingPong
                      ? waves * std::max(multiply, finish) + 2 * finish
                      : waves * (multiply + finish);

  schedule.tensorCores = {rows, shape.warpgroups, *stages, shape.pingPong};
  schedule.work = {.blocks = target.multiprocessors, .along = rows};
  int64_t rowTiles = llvm::divideCeil(facts.get(rows).size, shape.rows);
  if (target.hasClusters && !isChained && (rowTiles % 2 == 0 || rowTiles > 32))
    schedule.work->cluster = 2;
  // Bands keep the operands of one wave in L2.
  if (facts.get(columns).isRow)
    schedule.work->band = 2048 / (shape.rows * schedule.work->cluster);
  return std::pair(clocks, schedule);
}

std::optional<Schedule>
mlir::kgen::chooseTensorCoreSchedule(const KernelFacts &facts,
                                     const Target &target) {
  if (facts.contractions.empty())
    return std::nullopt;
  std::optional<std::pair<double, Schedule>> best;
  ValueRange operands = linalg::ContractOp(facts.contractions[0]).getInputs();
  for (int side : {0, 1}) {
    StringAttr rows = findLargest(facts, [&](StringAttr dim) {
      return facts.get(dim).isRow && hasDim(operands[side], dim) &&
             !hasDim(operands[1 - side], dim);
    });
    std::optional<Orientation> orientation =
        rows ? Orientation::match(facts, rows) : std::nullopt;
    if (!orientation)
      continue;
    for (int64_t columns : {256, 192, 128, 64, 32, 16, 8})
      for (Shape shape :
           {Shape{128, columns, 2, false}, Shape{256, columns, 2, false},
            Shape{64, columns, 1, false}, Shape{128, columns, 2, true},
            Shape{64, columns, 2, true}}) {
        // With turns, products only overlap the work after the last of them.
        if (shape.pingPong &&
            facts.reductions.size() > facts.contractions.size())
          continue;
        auto priced = orientation->price(shape, target);
        if (priced && (!best || priced->first < best->first))
          best = std::move(priced);
      }
  }
  return best ? std::optional(best->second) : std::nullopt;
}
