// Depthwise convolutions, pooling and stencils. Each thread takes a patch of
// neighbouring outputs, whose windows overlap in its registers.

#include "Dealer.h"
#include "Heuristics.h"
#include "mlir/Analysis/SliceAnalysis.h"

using namespace mlir;
using namespace mlir::kgen;

constexpr int64_t kHaloBlock = 128, kLeastLanes = 8;
/// The most terms that a thread takes at once, and of those, taps.
constexpr int64_t kMostWindowTerms = 256, kMostTaps = 32;
constexpr int64_t kLongestRun = 8;

namespace {

/// An output's dimension along which windows overlap, and the reduced one that
/// runs through each. A stencil that is written out has none.
struct Slide {
  StringAttr dim;
  StringAttr taps;
};

} // namespace

static bool isGather(Value subscript) {
  Operation *op = subscript.getDefiningOp();
  return op &&
         (isa<ReadOp>(op) || llvm::any_of(op->getOperands(), [](Value operand) {
            return operand.getDefiningOp<ReadOp>();
          }));
}

/// Whether several reads of a tensor differ in this subscript.
static bool isShifted(ReadOp read, size_t position) {
  DenseSet<Value> subscripts;
  size_t reads = 0;
  for (Operation *user : read.getSource().getUsers()) {
    if (auto other = dyn_cast<ReadOp>(user)) {
      subscripts.insert(other.getSubscripts()[position]);
      ++reads;
    }
  }
  return reads > 2 && subscripts.size() > 1;
}

static std::optional<Slide> matchSlide(ReadOp read, size_t position,
                                       const KernelFacts &facts) {
  /// A window that is wider than its stride by less is not worth the trouble.
  constexpr double kLeastOverlap = 1.25;
  constexpr int64_t kFewTaps = 4;
  Value subscript = read.getSubscripts()[position];
  ArrayRef<StringAttr> dims = getDims(subscript);
  if (dims.empty() || dims.size() > 2 || !facts.get(dims[0]).isRow ||
      isGather(subscript))
    return std::nullopt;
  if (dims.size() == 1)
    return isShifted(read, position) ? std::optional(Slide{dims[0], {}})
                                     : std::nullopt;
  const DimFacts &taps = facts.get(dims[1]);
  auto size =
      static_cast<double>(read.getSource().getType().getDimSize(position));
  bool overlaps = facts.count(dims) >= kLeastOverlap * size;
  if (!taps.isReduced || taps.isDynamic || (!overlaps && taps.size > kFewTaps))
    return std::nullopt;
  return Slide{dims[0], dims[1]};
}

/// Whether data says where the kernel writes. Its reads are then searches.
static bool scatters(KernelOp kernel) {
  SetVector<Operation *> slice;
  BackwardSliceOptions options;
  options.omitBlockArguments = options.inclusive = true;
  for (WriteOp write : kernel.getOps<WriteOp>())
    for (Value subscript : write.getSubscripts())
      (void)getBackwardSlice(subscript, &slice, options);
  return llvm::any_of(slice, llvm::IsaPred<ReadOp>);
}

/// The slides of the read that has most, the fastest in memory first.
static SmallVector<Slide> findSlides(const KernelFacts &facts) {
  if (!facts.getInnermost() || !facts.getInnermost()->isRow ||
      !facts.reuse.empty() || scatters(facts.kernel) ||
      llvm::any_of(facts.dims, [](const DimFacts &dim) {
        return dim.isOutput && !dim.isRow;
      }))
    return {};
  SmallVector<Slide> most;
  for (ReadOp read : KernelOp(facts.kernel).getOps<ReadOp>()) {
    SmallVector<Slide> own;
    for (size_t position :
         llvm::reverse(llvm::seq(read.getSubscripts().size())))
      if (std::optional<Slide> slide = matchSlide(read, position, facts))
        own.push_back(*slide);
    if (own.size() > most.size())
      most = own;
  }
  return most;
}

/// The run of at most `most` that loads least, with its halo and its padding.
static int64_t chooseRun(int64_t size, int64_t most) {
  constexpr int64_t kHalo = 2;
  auto countLoads = [&](int64_t run) {
    return llvm::divideCeilSigned(size, run) * (run + kHalo);
  };
  int64_t best = 1;
  for (int64_t run = 2; run <= most; ++run)
    best = countLoads(run) < countLoads(best) ? run : best;
  return best;
}

static bool slidesAlong(ArrayRef<Slide> slides, StringAttr dim) {
  return llvm::any_of(slides, [&](Slide slide) { return slide.dim == dim; });
}

std::optional<Schedule> mlir::kgen::chooseHaloSchedule(const KernelFacts &facts,
                                                       const Target &target) {
  /// Longer runs would leave a multiprocessor too few threads.
  constexpr int64_t kLeastThreads = 256, kShortRun = 4, kWholeTaps = 12;
  SmallVector<Slide> slides = findSlides(facts);
  if (slides.empty())
    return std::nullopt;
  const DimFacts &inner = *facts.getInnermost();
  Dealer dealer(facts);
  dealer.setVector(inner.name, 1);

  int64_t taps = 1;
  llvm::erase_if(slides, [&](Slide slide) {
    int64_t size = slide.taps ? facts.get(slide.taps).size : 1;
    size = size > kWholeTaps ? kLongestRun : size;
    if (taps * size > kMostTaps)
      return true;
    if (slide.taps && !dealer.schedule.tile.contains(slide.taps)) {
      dealer.setVector(slide.taps, size);
      taps *= size;
    }
    return false;
  });

  int64_t width =
      std::max<int64_t>(dealer.schedule.tile.lookup(slides.front().taps), 2);
  int64_t room = kMostWindowTerms / std::max<int64_t>(taps, kLongestRun);
  int64_t vector = std::min(inner.getVectorWidth(kVectorBytes), kLongestRun);
  // A run should be twice as long as its window.
  if (!slidesAlong(slides, inner.name))
    while (vector > 2 && room / vector < 2 * width)
      vector /= 2;
  else if (vector < kShortRun)
    vector *= chooseRun(inner.size / vector, kLongestRun / vector);
  dealer.setVector(inner.name, vector);
  room /= vector;

  Dims rows{inner.name};
  for (const DimFacts &dim : llvm::reverse(facts.dims))
    if (dim.isRow && &dim != &inner)
      rows.push_back(dim.name);
  for (Slide slide : slides) {
    if (dealer.schedule.tile.contains(slide.dim))
      continue;
    int64_t spare =
        dealer.countTiles(rows) / (target.multiprocessors * kLeastThreads);
    int64_t run =
        chooseRun(facts.get(slide.dim).size,
                  std::min({room, spare, std::max(kLongestRun, 2 * width)}));
    dealer.setVector(slide.dim, run);
    room /= run;
  }
  dealer.addThreads(inner.name, kHaloBlock, kLeastLanes);
  dealer.fillThreads(ArrayRef(rows).drop_front(), kHaloBlock);
  return dealer.schedule;
}

SmallVector<Repack> mlir::kgen::chooseTapRepacks(const KernelFacts &facts) {
  /// A kernel with fewer terms ends sooner than another could start.
  constexpr double kLeastTerms = 1 << 25;
  SmallVector<Slide> slides = findSlides(facts);
  if (slides.empty() || slidesAlong(slides, facts.getInnermost()->name) ||
      facts.count(llvm::map_to_vector(facts.dims, [](const DimFacts &dim) {
        return dim.name;
      })) < kLeastTerms)
    return {};
  const DimFacts &channels = *facts.getInnermost();
  Value iota = KernelBuilder(facts.kernel).getIota(channels.name);
  SmallVector<Repack> repacks;
  for (ReadOp read : KernelOp(facts.kernel).getOps<ReadOp>()) {
    ValueRange subscripts = read.getSubscripts();
    int64_t position = llvm::find(subscripts, iota) - subscripts.begin();
    StringAttr last = getContiguousDim(read.getSource(), subscripts);
    if (position == std::ssize(subscripts) || channels.isDynamic || !last ||
        !facts.get(last).isReduced || !read.getSource().hasOneUse() ||
        llvm::any_of(getDims(read),
                     [&](StringAttr dim) { return slidesAlong(slides, dim); }))
      continue;
    auto order = llvm::to_vector(llvm::seq(std::ssize(subscripts)));
    std::rotate(order.begin() + position, order.begin() + position + 1,
                order.end());
    repacks.push_back(
        {{cast<BlockArgument>(Value(read.getSource())).getArgNumber()}, order});
  }
  return repacks;
}
