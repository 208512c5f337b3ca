// Schedules for wgmma: each way to orient and size the tiles is priced by a
// small model of one multiprocessor, and the cheapest wins.

#include "Heuristics.h"
#include "KGen/Dialect/KGen/Utils/Bucket.h"
#include "KGen/Dialect/KGen/Utils/Precision.h"
#include "KGen/Dialect/KGen/Utils/Remarks.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"
#include "Orientation.h"

using namespace mlir;
using namespace mlir::kgen;

/// Below this share of useful work in a tile, ordinary cores do better.
constexpr double kLeastUse = 1.0 / 128;

namespace {

class Pricer : Orientation {
public:
  explicit Pricer(const Orientation &orientation)
      : Orientation(orientation), memoryClocks(countMemoryClocks(facts)) {}

  /// The shapes that are worth pricing.
  SmallVector<Shape> listShapes(const Target &target) const;

  /// The schedule for a shape and its estimated clocks, if it fits the target.
  std::optional<std::pair<double, Schedule>> price(Shape shape,
                                                   const Target &target) const;

private:
  double getLineBytes() const;
  bool needsBands() const;
  Dims listPairings(Shape shape, const Target &target) const;
  Schedule::Work getWork(Shape shape, const Target &target) const;

  double countSharers(Roles product) const;
  double getSlowdown(Roles product, const NamedSizes &tile) const;
  double countFetched(Roles product, const NamedSizes &tile, Shape shape) const;
  double getEpilogueClocks(Shape shape) const;

  double memoryClocks;
};

} // namespace

/// The clocks that a multiprocessor spends on an element of a product's result.
double Pricer::getEpilogueClocks(Shape shape) const {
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
           getVectorLimit(memory) * memory.getElementTypeBitWidth() % 128 != 0);
      // The last line of a tile is a whole one.
      double lines =
          shape.columns < kPanel
              ? 1
              : static_cast<double>(llvm::alignTo(shape.columns, kPanel)) /
                    static_cast<double>(shape.columns);
      // Only whole lines of 16-bit elements are turned on their way out.
      double turning =
          !isTransposed ? 1
          : memory.getElementTypeBitWidth() == 16 && shape.columns >= kPanel
              ? 1.25
              : 8;
      clocks +=
          kStore * std::min(turning * (isByLanes ? 2 * lines : lines), 8.0);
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

/// The bytes of one column's operand, in all its blocks.
double Pricer::getLineBytes() const {
  Roles first = products.front();
  double bytes = OperandTypes(first.op).getBytes();
  for (StringAttr dim : getDims(first.op.getInputs()[0]))
    if (facts.get(dim).isReduced && hasDim(first.op.getInputs()[1], dim))
      bytes *= facts.count(dim);
  return bytes;
}

/// Whether row-major items would push the columns' operand out of the L2 cache.
bool Pricer::needsBands() const {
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

/// Sharing an operand in a cluster pays where the loop is long, where the
/// operand is too large for the L2 cache, or where its lines are slow.
Dims Pricer::listPairings(Shape shape, const Target &target) const {
  constexpr double kShortLineBytes = 1024, kLongLineBytes = 4096;
  Roles first = products.front();
  if (!target.hasClusters || growsAlong(rows, facts.kernel) ||
      getFetch(first, rows) == Fetch::Gathered ||
      getFetch(first, first.columns) == Fetch::Gathered)
    return {nullptr};
  Dims pairings{nullptr};
  if (!isChained && facts.get(first.columns).isRow &&
      getLineBytes() > kShortLineBytes) {
    if (getFetch(first, rows) != Fetch::Aligned && !needsBands())
      pairings.push_back(first.columns);
    if (getFetch(first, first.columns) != Fetch::Aligned &&
        shape.columns % 16 == 0)
      pairings.push_back(rows);
  }
  int64_t tiles = llvm::divideCeilSigned(facts.get(rows).size, shape.rows);
  bool isBusy = getLineBytes() >= kLongLineBytes ||
                (getLineBytes() > kShortLineBytes && needsBands());
  if (pairings.size() == 1 && isBusy && (tiles % 2 == 0 || tiles > 32))
    return {rows};
  return pairings;
}

SmallVector<Orientation::Shape> Pricer::listShapes(const Target &target) const {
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
      // And mma.sync needs more than one warpgroup's warps to keep busy.
      if (shape.pingPong && (!target.hasWgmma || facts.reductions.size() >
                                                     facts.contractions.size()))
        continue;
      for (StringAttr paired : listPairings(shape, target))
        shapes.emplace_back(shape).paired = paired;
    }
  }
  return shapes;
}

Schedule::Work Pricer::getWork(Shape shape, const Target &target) const {
  // A band has 2048 rows, or more while they are short.
  constexpr double kBandBytes = 6 << 20;
  auto bandRows = static_cast<int64_t>(
      std::clamp(kBandBytes / getLineBytes(), 2048.0, 4096.0));
  Schedule::Work work{.blocks = target.multiprocessors,
                      .along = shape.paired ? shape.paired : rows,
                      .cluster = shape.paired ? 2 : 1,
                      .descending = growsAlong(rows, facts.kernel)};
  // Where each row looks its bounds up, only the hardware can even the items
  // out.
  if (work.descending && isChained &&
      llvm::any_of(KernelOp(facts.kernel).getOps<ReadOp>(), [&](ReadOp read) {
        return read.getType().getElementType().isInteger() &&
               llvm::equal(getDims(read), ArrayRef(rows));
      }))
    work.blocks = 0;
  if (needsBands())
    work.band = std::max<int64_t>(bandRows / (shape.rows * work.cluster), 1);
  return work;
}

/// How many products have this one's rows as an operand.
double Pricer::countSharers(Roles product) const {
  ValueRange operands = product.op.getInputs();
  Value shared = operands[hasDim(operands[1], rows)];
  return static_cast<double>(llvm::count_if(products, [&](Roles other) {
    return llvm::is_contained(other.op.getInputs(), shared);
  }));
}

/// How far a tile stays below the tensor cores' peak, which they reach at 128
/// by 256. Its edges cost as much as some more rows and columns would.
double Pricer::getSlowdown(Roles product, const NamedSizes &tile) const {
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
double Pricer::countFetched(Roles product, const NamedSizes &tile,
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
  constexpr double kSharpness = 4;
  return std::pow(std::pow(a, kSharpness) + std::pow(b, kSharpness),
                  1 / kSharpness);
}

std::optional<std::pair<double, Schedule>>
Pricer::price(Shape shape, const Target &target) const {
  constexpr double kProductsPerClock = 2048, kFetchedPerClock = 28;

  constexpr double kStartClocks = 600, kClusterClocks = 1200;
  /// The share of an epilogue that slows the other consumer's products.
  constexpr double kUnhidden = 0.15;
  /// Three stages do not quite cover the memory's latency.
  constexpr double kShallowRing = 1.05;

  Schedule schedule;
  const NamedSizes &tile = schedule.tile = getTile(shape);
  if (!fits(shape, target))
    return std::nullopt;
  int64_t stages =
      countStages(tile, target.sharedBytes - shape.getStagingBytes(target));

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
    multiply += std::max(steps * height * width *
                             (target.hasWgmma ? getSlowdown(product, tile)
                                              : shape.getWarpSlowdown()) /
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

  clocks += shape.paired ? kClusterClocks : 0;
  // Where memory is the limit, the tiles that fetch least come nearest to it.
  if (!isChained)
    clocks = softMax(clocks, memoryClocks + fetch / multiprocessors / 4);
  // Two panels at a time are then a little faster for a pair of blocks.
  StringAttr summed = products.front().summed;
  if (!isChained && shape.paired && memoryClocks > multiply * waves &&
      stages >= 6 && facts.get(summed).size % (2 * tile.lookup(summed)) == 0 &&
      !facts.get(summed).isDynamic &&
      2 * tile.lookup(summed) <=
          OperandTypes(products.front().op).getLongestStretch())
    schedule.tile[summed] *= 2;

  schedule.tensorCores = {rows, shape.warpgroups, std::nullopt, shape.pingPong};
  schedule.work = getWork(shape, target);
  // Tuning found that one wave of masked scores gains from a ring of just two.
  if (isChained && schedule.work->descending && waves == 1 && stages == 2)
    schedule.tensorCores->stages = stages;
  return std::pair(clocks, schedule);
}

static bool takesOperands(const KernelFacts &facts, const Target &target) {
  return target.hasWgmma || llvm::all_of(facts.contractions, [](auto product) {
           return OperandTypes(product).getBytes() == 2;
         });
}

static StringRef explainRefusal(const KernelFacts &facts,
                                const Target &target) {
  if (!target.isGpu)
    return "the target has no tensor cores";
  if (!takesOperands(facts, target))
    return "the target's tensor cores take only 16-bit floats";
  if (llvm::any_of(facts.dims, [](const auto &dim) { return dim.isScanned; }))
    return "the kernel has a scan";
  if (!llvm::all_of(facts.contractions, keepsTolerance))
    return "splitting the float32 operands would not pay, or is not possible "
           "here";
  if (!Orientation::orient(facts, 0) && !Orientation::orient(facts, 1))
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

/// A plain product at smaller sizes from the buckets of its dynamic rows, which
/// its schedule must serve too. None if it has no such rows.
static SmallVector<KernelFacts, 0> sampleBucket(const KernelFacts &facts,
                                                const Target &target) {
  constexpr int64_t kSamples = 4;
  /// With three waves of the largest tiles, those suit every size well enough.
  constexpr double kManyResults = 3 * 128 * 256;
  auto varies = [](const DimFacts &dim) { return dim.isDynamic && dim.isRow; };
  if (llvm::none_of(facts.dims, varies) ||
      facts.reductions.size() > facts.contractions.size() ||
      facts.count(getDims(facts.contractions.front()->getResult(0))) >
          kManyResults * static_cast<double>(target.multiprocessors))
    return {};
  SmallVector<KernelFacts, 0> samples(kSamples, facts);
  for (auto [number, sample] : llvm::enumerate(samples))
    for (DimFacts &dim : llvm::make_filter_range(sample.dims, varies))
      dim.size -= (dim.size - findBucket(dim.size).least) *
                  static_cast<int64_t>(number + 1) / kSamples;
  return samples;
}

namespace {
struct Offer {
  Orientation::Shape shape;
  Schedule schedule;
  /// At the kernel's own sizes, and then at each sample's.
  SmallVector<double> clocks;
};
} // namespace

/// The one that stays nearest to the best at every size. The largest weighs
/// most, since the model flatters the narrow tiles that suit many sizes.
static const Offer &chooseOffer(ArrayRef<Offer> offers) {
  SmallVector<double> least = offers.front().clocks;
  for (const Offer &offer : offers)
    for (auto [lowest, clocks] : llvm::zip(least, offer.clocks))
      lowest = std::min(lowest, clocks);
  auto getRegret = [&](const Offer &offer) {
    constexpr double kOwnWeight = 6, kSharpness = 4;
    double regret = 0;
    for (auto [number, lowest, clocks] : llvm::enumerate(least, offer.clocks))
      regret += (number == 0 ? kOwnWeight : 1) *
                std::pow(clocks / lowest, kSharpness);
    return regret;
  };
  return *std::ranges::min_element(offers, {}, getRegret);
}

std::optional<std::pair<double, Schedule>>
mlir::kgen::priceTensorCores(const KernelFacts &facts, const Target &target) {
  if (facts.contractions.empty() || !takesOperands(facts, target) ||
      !llvm::all_of(facts.contractions, keepsTolerance))
    return std::nullopt;
  SmallVector<KernelFacts, 0> samples = sampleBucket(facts, target);
  SmallVector<Offer, 0> offers;
  for (int side : {0, 1}) {
    std::optional<Orientation> orientation = Orientation::orient(facts, side);
    if (!orientation)
      continue;
    Pricer pricer(*orientation);
    size_t first = offers.size();
    for (Orientation::Shape shape : pricer.listShapes(target))
      if (auto priced = pricer.price(shape, target))
        offers.push_back({shape, std::move(priced->second), {priced->first}});
    for (const KernelFacts &sample : samples) {
      std::optional<Orientation> smaller = Orientation::orient(sample, side);
      for (Offer &offer : llvm::drop_begin(offers, first)) {
        auto priced = smaller ? Pricer(*smaller).price(offer.shape, target)
                              : std::nullopt;
        offer.clocks.push_back(priced ? priced->first : offer.clocks.front());
      }
    }
  }
  if (offers.empty())
    return std::nullopt;
  const Offer &best = chooseOffer(offers);
  return std::pair(best.clocks.front(), best.schedule);
}

std::optional<Schedule>
mlir::kgen::chooseTensorCoreSchedule(const KernelFacts &facts,
                                     const Target &target) {
  auto best = priceTensorCores(facts, target);
  return best ? std::optional(best->second) : std::nullopt;
}
