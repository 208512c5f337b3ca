// Schedules for wgmma: each way to orient and size the tiles is priced by a
// small model of one multiprocessor, and the cheapest wins.

#include "Fetching.h"
#include "Heuristics.h"
#include "KGen/Dialect/KGen/Utils/Indices.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/Precision.h"
#include "KGen/Dialect/KGen/Utils/Remarks.h"
#include "KGen/Dialect/Tile/IR/AsyncOps.h"

using namespace mlir;
using namespace mlir::kgen;

namespace {

/// One panel of shared memory, and one wgmma's rows.
constexpr int64_t kPanel = 64;
constexpr int64_t kMaxColumns = 256;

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
  /// The dimension along which pairs of blocks form clusters, or null.
  StringAttr paired = {};
};

/// The kernel with one choice of the rows.
class Orientation {
public:
  static std::optional<Orientation> match(const KernelFacts &facts,
                                          StringAttr rows);

  /// The shapes that are worth pricing.
  SmallVector<Shape> listShapes(const Target &target) const;

  /// The schedule for a shape and its estimated clocks, if it fits the target.
  std::optional<std::pair<double, Schedule>> price(Shape shape,
                                                   const Target &target) const;

private:
  Orientation(const KernelFacts &facts, StringAttr rows)
      : facts(facts), rows(rows), memoryClocks(countMemoryClocks(facts)) {}

  bool holdsOnlyMatrices() const;
  bool needsWholePanels(StringAttr dim) const;
  bool needsWholeTiles(StringAttr dim) const;
  int64_t getPanelWidth(StringAttr dim, int64_t bytes) const;
  NamedSizes getTile(Shape shape) const;
  int64_t countStages(const NamedSizes &tile, int64_t sharedBytes) const;
  Fetch getFetch(Roles product, StringAttr dim) const;
  double getLineBytes() const;
  double countSharers(Roles product) const;
  double getSlowdown(Roles product, const NamedSizes &tile) const;
  bool needsBands() const;
  Dims listPairings(Shape shape, const Target &target) const;
  double countFetched(Roles product, const NamedSizes &tile, Shape shape) const;
  bool fitsRegisters(const NamedSizes &tile, Shape shape) const;
  Schedule::Work getWork(Shape shape, const Target &target) const;
  double countTiles(ArrayRef<StringAttr> dims, const NamedSizes &tile) const;
  double getEpilogueClocks(Shape shape) const;

  const KernelFacts &facts;
  StringAttr rows;
  double memoryClocks;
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
    if (!hasDim(lhs, rows) || hasDim(rhs, rows) ||
        facts.followsReduction(rhs) ||
        (facts.followsReduction(lhs) && OperandTypes(op).areKMajorOnly()))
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
    return (product.summed == dim && !isChained) ||
           llvm::any_of(product.op.getInputs(), [&](Value operand) {
             ReadOp read = getMaskedRead(operand);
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

/// How much of a dimension to take at a time. A short one takes narrower
/// panels, if a wide one would be half padding.
int64_t Orientation::getPanelWidth(StringAttr dim, int64_t bytes) const {
  const DimFacts &own = facts.get(dim);
  int64_t width = tile::SharedType::kLineBytes / bytes;
  if (own.isDynamic || own.size > width * 3 / 2)
    return width;
  return static_cast<int64_t>(
      llvm::alignTo(own.size, own.size <= width / 4 ? width / 4 : width / 2));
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
                         : getPanelWidth(product.summed,
                                         OperandTypes(product.op).getBytes()));
  return tile;
}

double Orientation::countTiles(ArrayRef<StringAttr> dims,
                               const NamedSizes &tile) const {
  double count = 1;
  for (StringAttr dim : dims)
    count *= static_cast<double>(llvm::divideCeil(
        facts.get(dim).size, std::max<int64_t>(tile.lookup(dim), 1)));
  return count;
}

int64_t Orientation::countStages(const NamedSizes &tile,
                                 int64_t sharedBytes) const {
  llvm::MapVector<Value, int64_t> staged;
  for (Roles product : products)
    for (Value operand : product.op.getInputs())
      if (!facts.followsReduction(operand))
        staged[operand] = OperandTypes(product.op).getBytes();
  int64_t slotBytes = 0;
  int64_t spare = sharedBytes - kBarrierBytes;
  for (auto [operand, bytes] : staged) {
    for (StringAttr dim : getDims(operand))
      bytes *= std::max<int64_t>(tile.lookup(dim), 1);
    auto isWalked = [&](StringAttr dim) {
      const DimFacts &own = facts.get(dim);
      return !own.isRow && (own.isDynamic || own.size > tile.lookup(dim));
    };
    bool isLoadedOnce =
        llvm::none_of(getDims(operand), isWalked) &&
        llvm::any_of(llvm::make_first_range(staged), [&](Value other) {
          return llvm::any_of(getDims(other), isWalked);
        });
    (isLoadedOnce ? spare : slotBytes) += isLoadedOnce ? -bytes : bytes;
  }
  return spare / std::max<int64_t>(slotBytes, 1);
}

/// The clocks that a multiprocessor spends on an element of a product's result.
double Orientation::getEpilogueClocks(Shape shape) const {
  constexpr double kStore = 0.06, kLoad = 0.08, kSpecial = 1.0 / 16,
                   kSimple = 1.0 / 128;
  double clocks = 0;
  StringAttr columns = products.front().columns;
  for (Operation &op : KernelOp(facts.kernel).getOps()) {
    if (auto write = dyn_cast<WriteOp>(op)) {
      bool isTransposed = getContiguousDim(write.getDestination(),
                                           write.getSubscripts()) == rows;
      MemRefType memory = write.getDestination().getType();
      bool isByLanes =
          hasDim(write.getValue(), columns) &&
          (shape.columns < kPanel ||
           memory.getShape().back() * memory.getElementTypeBitWidth() % 128 !=
               0);
      // The last line of a tile is a whole one.
      double lines =
          shape.columns < kPanel
              ? 1
              : static_cast<double>(llvm::alignTo(shape.columns, kPanel)) /
                    static_cast<double>(shape.columns);
      clocks += kStore * (isTransposed ? 8 : isByLanes ? 2 * lines : lines);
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

/// A thread holds every accumulator, a chained operand at half size, and what
/// the epilogue loads. It gets fewer registers if the producer has to compute.
bool Orientation::fitsRegisters(const NamedSizes &tile, Shape shape) const {
  int64_t columns = isChained ? shape.columns / 2 : 0;
  bool isFetched = true;
  for (Roles product : products) {
    columns += tile.lookup(product.columns) * countSumRegisters(product.op);
    for (Value operand : product.op.getInputs()) {
      if (auto mask = operand.getDefiningOp<MaskOp>();
          mask && mask.getConditions().empty())
        operand = mask.getValue();
      auto read = operand.getDefiningOp<ReadOp>();
      isFetched &=
          facts.followsReduction(operand) ||
          (read && read.getSource().getType().getShape().back() % 8 == 0);
    }
  }
  // A sum of blocks' products has an accumulator of its own.
  for (Operation *sum : facts.reductions)
    if (isa<linalg::GenericOp>(sum) && hasDim(sum->getResult(0), rows) &&
        hasDim(sum->getResult(0), products.front().columns))
      columns += shape.columns;
  for (ReadOp read : KernelOp(facts.kernel).getOps<ReadOp>())
    if (hasDim(read, rows) && hasDim(read, products.front().columns))
      columns += shape.columns * read.getType().getElementTypeBitWidth() / 32;
  // A thread also holds a block's scales, if the columns differ in them.
  for (ReadOp read : KernelOp(facts.kernel).getOps<ReadOp>())
    if (!isChained && hasDim(read, products.front().columns) &&
        !hasDim(read, products.front().summed) &&
        llvm::any_of(getDims(read), [&](StringAttr dim) {
          return facts.get(dim).isReduced && !tile.contains(dim);
        }))
      columns += shape.columns / 2;
  int64_t sharing = shape.pingPong ? 1 : shape.warpgroups;
  // A loop of chained products overlaps them, and so holds more at once.
  bool overlaps =
      isChained && facts.get(products.front().columns).size > shape.columns;
  // Wider scores fit by this count, but spill in the loop.
  constexpr int64_t kMostOverlappedColumns = 128;
  if (overlaps && shape.columns > kMostOverlappedColumns)
    return false;
  // An epilogue that only converts needs few registers of its own.
  bool isBare =
      !isChained && facts.accesses.size() == 3 &&
      facts.reductions.size() == 1 &&
      !llvm::any_of(
          KernelOp(facts.kernel).getOps<linalg::GenericOp>(), [](auto op) {
            return !getMappedOp(op.getResult(0)).template is<ConvertOp>();
          });
  int64_t budget = overlaps ? 176 : isBare ? 208 : 192;
  for (Roles product : products) {
    for (StringAttr dim : {rows, product.columns}) {
      if (getFetch(product, dim) != Fetch::Gathered)
        continue;
      // The producer keeps an address for each of its lines.
      if (tile.lookup(dim) > tile::kWarpgroupSize)
        return false;
      isFetched = false;
    }
  }
  return columns * shape.rows / (tile::kWarpgroupSize * sharing) <=
         (isFetched ? budget : std::min<int64_t>(budget, 192) - 32);
}

/// How the operand that has `dim` arrives.
Fetch Orientation::getFetch(Roles product, StringAttr dim) const {
  ValueRange operands = product.op.getInputs();
  return kgen::getFetch(operands[hasDim(operands[1], dim)], dim);
}

/// The bytes of one column's operand, in all its blocks.
double Orientation::getLineBytes() const {
  Roles first = products.front();
  double bytes = OperandTypes(first.op).getBytes();
  for (StringAttr dim : getDims(first.op.getInputs()[0]))
    if (facts.get(dim).isReduced && hasDim(first.op.getInputs()[1], dim))
      bytes *= facts.count(dim);
  return bytes;
}

/// Whether row-major items would push the columns' operand out of the L2 cache.
bool Orientation::needsBands() const {
  constexpr double kCachedBytes = 12 << 20;
  StringAttr columns = products.front().columns;
  return facts.get(columns).isRow &&
         getLineBytes() * facts.count(columns) > kCachedBytes;
}

/// Under a condition on the rows, such as a causal mask, later rows do more.
static bool growsAlong(StringAttr rows, KernelOp kernel) {
  return llvm::any_of(kernel.getOps<MaskOp>(), [&](MaskOp mask) {
    return llvm::any_of(mask.getConditions(),
                        [&](Value each) { return hasDim(each, rows); });
  });
}

/// Sharing an operand in a cluster pays where the loop is long, or where its
/// lines are slow.
Dims Orientation::listPairings(Shape shape, const Target &target) const {
  constexpr double kLongLineBytes = 4096;
  Roles first = products.front();
  if (!target.hasClusters || growsAlong(rows, facts.kernel) ||
      getFetch(first, rows) == Fetch::Gathered ||
      getFetch(first, first.columns) == Fetch::Gathered)
    return {nullptr};
  Dims pairings{nullptr};
  if (!isChained && facts.get(first.columns).isRow) {
    if (getFetch(first, rows) == Fetch::Straddling && !needsBands())
      pairings.push_back(first.columns);
    if (getFetch(first, first.columns) == Fetch::Straddling &&
        shape.columns % 16 == 0)
      pairings.push_back(rows);
  }
  int64_t tiles = llvm::divideCeilSigned(facts.get(rows).size, shape.rows);
  if (pairings.size() == 1 && getLineBytes() >= kLongLineBytes &&
      (tiles % 2 == 0 || tiles > 32))
    return {rows};
  return pairings;
}

SmallVector<Shape> Orientation::listShapes(const Target &target) const {
  SetVector<int64_t> widths;
  widths.insert_range(ArrayRef<int64_t>{256, 224, 208, 192, 176, 160, 144, 128,
                                        112, 96, 64, 32, 16, 8});
  // Few columns are best cut evenly.
  for (int64_t tiles : llvm::seq(1, isChained ? 1 : 9))
    if (int64_t eights = llvm::divideCeilSigned(
            facts.get(products.front().columns).size, 8 * tiles);
        8 * eights <= kMaxColumns)
      widths.insert(8 * eights);
  SmallVector<Shape> shapes;
  for (int64_t columns : widths) {
    for (Shape shape :
         {Shape{128, columns, 2, false}, Shape{256, columns, 2, false},
          Shape{64, columns, 1, false}, Shape{128, columns, 2, true}}) {
      // With turns, products only overlap the work after the last of them.
      if (shape.pingPong && facts.reductions.size() > facts.contractions.size())
        continue;
      for (StringAttr paired : listPairings(shape, target))
        shapes.emplace_back(shape).paired = paired;
    }
  }
  return shapes;
}

Schedule::Work Orientation::getWork(Shape shape, const Target &target) const {
  constexpr int64_t kBandRows = 2048;
  Schedule::Work work{.blocks = target.multiprocessors,
                      .along = shape.paired ? shape.paired : rows,
                      .cluster = shape.paired ? 2 : 1,
                      .descending = growsAlong(rows, facts.kernel)};
  if (needsBands())
    work.band = std::max<int64_t>(kBandRows / (shape.rows * work.cluster), 1);
  return work;
}

/// How many products have this one's rows as an operand.
double Orientation::countSharers(Roles product) const {
  ValueRange operands = product.op.getInputs();
  Value shared = operands[hasDim(operands[1], rows)];
  return static_cast<double>(llvm::count_if(products, [&](Roles other) {
    return llvm::is_contained(other.op.getInputs(), shared);
  }));
}

/// How far a tile stays below the tensor cores' peak, which they reach at 128
/// by 256. Its edges cost as much as some more rows and columns would.
double Orientation::getSlowdown(Roles product, const NamedSizes &tile) const {
  constexpr double kEdge = 60, kPeak = 1 + kEdge / 128 + kEdge / 256;
  constexpr double kTwoSlabs = 1.02;
  auto height = static_cast<double>(tile.lookup(rows));
  double width =
      static_cast<double>(tile.lookup(product.columns)) * countSharers(product);
  double slowdown = (1 + kEdge / height + kEdge / width) / kPeak;
  return isChained ? slowdown
                   : std::max(slowdown, height > 128 ? kTwoSlabs : 1);
}

/// The lines that a block fetches for a step, as so many aligned ones. Only
/// slow lines gain from being shared.
double Orientation::countFetched(Roles product, const NamedSizes &tile,
                                 Shape shape) const {
  double lines = 0;
  for (StringAttr dim : {rows, product.columns}) {
    double cost = getLineCost(getFetch(product, dim));
    if (shape.paired && shape.paired != dim)
      cost = std::max(cost / 2, 1.0);
    lines += cost * static_cast<double>(tile.lookup(dim)) /
             (dim == rows ? countSharers(product) : 1);
  }
  return lines;
}

/// Two limits that are near each other both take their toll.
static double softMax(double a, double b) {
  constexpr double kSharpness = 6;
  return std::pow(std::pow(a, kSharpness) + std::pow(b, kSharpness),
                  1 / kSharpness);
}

std::optional<std::pair<double, Schedule>>
Orientation::price(Shape shape, const Target &target) const {
  constexpr double kProductsPerClock = 2048, kFetchedPerClock = 28;

  constexpr double kStartClocks = 600;
  /// The share of an epilogue that slows the other consumer's products.
  constexpr double kUnhidden = 0.15;
  /// Three stages do not quite cover the memory's latency.
  constexpr double kShallowRing = 1.05;

  Schedule schedule;
  StringAttr columns = products.front().columns;
  const NamedSizes &tile = schedule.tile = getTile(shape);
  int64_t staging = shape.warpgroups * tile::kStagingBytesPerWarpgroup;
  int64_t stages = countStages(tile, target.sharedBytes - staging);
  if (stages < 2 || !fitsRegisters(tile, shape) ||
      (shape.columns % 16 != 0 && isChained) ||
      (shape.columns % kPanel != 0 &&
       shape.columns != getPanelWidth(columns, 2) &&
       needsWholePanels(columns)) ||
      (facts.get(columns).size % shape.columns != 0 &&
       needsWholeTiles(columns)))
    return std::nullopt;

  double multiply = 0, fetch = 0, useful = 0, padded = 0;
  auto height = static_cast<double>(shape.rows);
  for (Roles product : products) {
    Dims dims = getReducedDims(product.op);
    llvm::append_range(dims, getDims(product.op.getResult(0)));
    auto width = static_cast<double>(tile.lookup(product.columns));
    double depth = countTiles(dims, tile) *
                   static_cast<double>(tile.lookup(product.summed));
    double steps = depth * OperandTypes(product.op).getBytes() / 2;
    double fetching =
        steps * countFetched(product, tile, shape) / kFetchedPerClock;
    multiply += std::max(steps * height * width * getSlowdown(product, tile) /
                             kProductsPerClock,
                         fetching);
    fetch += fetching;
    padded += depth * height * width;
    useful += facts.count(dims);
  }
  if (useful < padded * kLeastUse)
    return std::nullopt;

  double items = 1;
  for (const DimFacts &dim : facts.dims)
    items *= dim.isRow ? countTiles(dim.name, tile) : 1;
  Dims finished = llvm::filter_to_vector(
      getDims(products.front().op->getResult(0)), [&](StringAttr dim) {
        return tile.contains(dim) || !facts.get(dim).isReduced;
      });
  double finish =
      (getEpilogueClocks(shape) * height * static_cast<double>(shape.columns) +
       kStartClocks) *
      countTiles(finished, tile) / items;
  multiply /= items;
  if (shape.paired)
    items *= 1 + std::fmod(countTiles(shape.paired, tile), 2) /
                     countTiles(shape.paired, tile);
  auto multiprocessors = static_cast<double>(target.multiprocessors);
  double waves = std::ceil(items / multiprocessors);
  // A block with one item needs no room for its result.
  if (!isChained &&
      (waves > 1 ? stages : countStages(tile, target.sharedBytes)) < 4)
    multiply *= kShallowRing;
  // A warpgroup on its own takes about half as long again over an epilogue.
  double alone = 1.5 * finish;
  double clocks =
      shape.pingPong
          ? waves * std::max(multiply + kUnhidden * finish,
                             (multiply + alone) / 2) +
                alone
          : waves * (multiply + (shape.warpgroups == 1 ? alone : finish));

  // Where memory is the limit, the tiles that fetch least come nearest to it.
  if (!isChained)
    clocks = softMax(clocks, memoryClocks + fetch / multiprocessors / 4);
  // Two panels at a time are then a little faster for a pair of blocks.
  StringAttr summed = products.front().summed;
  if (!isChained && shape.paired && memoryClocks > multiply * waves &&
      stages >= 6 && facts.get(summed).size % (2 * tile.lookup(summed)) == 0 &&
      !facts.get(summed).isDynamic)
    schedule.tile[summed] *= 2;

  schedule.tensorCores = {rows, shape.warpgroups, std::nullopt, shape.pingPong};
  schedule.work = getWork(shape, target);
  return std::pair(clocks, schedule);
}

/// The kernel with the rows of one operand of its first contraction.
static std::optional<Orientation> orient(const KernelFacts &facts, int side) {
  ValueRange operands = linalg::ContractOp(facts.contractions[0]).getInputs();
  StringAttr rows = findLargest(facts, [&](StringAttr dim) {
    return facts.get(dim).isRow && hasDim(operands[side], dim) &&
           !hasDim(operands[1 - side], dim);
  });
  return rows ? Orientation::match(facts, rows) : std::nullopt;
}

static StringRef explainRefusal(const KernelFacts &facts,
                                const Target &target) {
  if (!target.hasWgmma)
    return "the target has no wgmma";
  if (llvm::any_of(facts.dims, [](const auto &dim) { return dim.isScanned; }))
    return "the kernel has a scan";
  if (!llvm::all_of(facts.contractions, keepsTolerance))
    return "splitting the float32 operands would not pay, or is not possible "
           "here";
  if (!orient(facts, 0) && !orient(facts, 1))
    return "no output dimension can be the rows of every product";
  return "every tile would be mostly padding, or would not fit the registers "
         "or shared memory";
}

void mlir::kgen::remarkOnTensorCores(KernelOp kernel, const Target &target) {
  KernelFacts facts(kernel);
  if (!facts.contractions.empty())
    remarkRefusal(facts.contractions.front().getLoc(), kernel.getName(),
                  "tensor cores", explainRefusal(facts, target));
}

std::optional<std::pair<double, Schedule>>
mlir::kgen::priceTensorCores(const KernelFacts &facts, const Target &target) {
  if (facts.contractions.empty() ||
      !llvm::all_of(facts.contractions, keepsTolerance))
    return std::nullopt;
  std::optional<std::pair<double, Schedule>> best;
  for (int side : {0, 1}) {
    std::optional<Orientation> orientation = orient(facts, side);
    if (!orientation)
      continue;
    for (Shape shape : orientation->listShapes(target)) {
      auto priced = orientation->price(shape, target);
      if (priced && (!best || priced->first < best->first))
        best = std::move(priced);
    }
  }
  return best;
}

std::optional<Schedule>
mlir::kgen::chooseTensorCoreSchedule(const KernelFacts &facts,
                                     const Target &target) {
  auto best = priceTensorCores(facts, target);
  return best ? std::optional(best->second) : std::nullopt;
}
