// Makes matrices of a product's operands. Each of its three sides, the two free
// ones and the sum, may have several dimensions, of which a tile spans one. So
// each way to merge them is priced: by the padding that it leaves, by the
// copies that TMA would need, and by how the result is stored.

#include "Fetching.h"
#include "Heuristics.h"
#include "KGen/Dialect/KGen/Utils/Indices.h"
#include "KGen/Dialect/KGen/Utils/Precision.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"
#include "Placement.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::kgen;

// In the clocks of one multiprocessor, for each element unless they say so.
constexpr double kCopyClocks = 0.3, kLaunchClocks = 4e5;
constexpr double kVectorGatherClocks = 0.06, kGatherClocks = 0.3;
constexpr double kMatrixStoreClocks = 0.06, kRowStoreClocks = 0.2,
                 kScatterClocks = 1.5;

namespace {

/// The tiled dimensions of the two free sides, and of the sum.
using Groups = std::array<Dims, 3>;
constexpr size_t kSum = 2;

class ProductShaper {
public:
  ProductShaper(const KernelFacts &facts, linalg::ContractOp product);

  /// Whether the product is more than a batch of plain matrices.
  bool hasSpareDims() const;
  Reshaping choose(const Target &target) const;

private:
  double getReach(Value subscript, StringAttr dim) const;
  bool isTap(StringAttr dim) const;
  SmallVector<Dims> listGroups(size_t side) const;
  std::optional<Reshaping> chooseForFewChannels() const;
  int64_t chooseHalo(const Dims &group, const Groups &groups) const;
  double priceProducts(const Groups &groups) const;
  double priceOperand(ReadOp read, size_t side, Groups groups,
                      SmallVectorImpl<Repack> &repacks) const;
  double priceStore(WriteOp write, const Groups &groups) const;

  const KernelFacts &facts;
  KernelOp kernel;
  /// All the dimensions of each side.
  Groups sides;
  /// The tensors that are operands as they stand, each with its free side.
  llvm::MapVector<ReadOp, size_t> operands;
  double products = 0;
};

} // namespace

ProductShaper::ProductShaper(const KernelFacts &facts,
                             linalg::ContractOp product)
    : facts(facts), kernel(facts.kernel) {
  ValueRange inputs = product.getInputs();
  for (size_t side : {0, 1})
    for (StringAttr dim : getDims(inputs[side]))
      if (!hasDim(inputs[1 - side], dim))
        sides[side].push_back(dim);
  sides[kSum] = getReducedDims(product);
  for (linalg::ContractOp each : facts.contractions) {
    products +=
        facts.count(sides[kSum]) * facts.count(getDims(each.getResult(0)));
    for (Value operand : each.getInputs())
      if (ReadOp read = getMaskedRead(operand))
        operands.insert({read, getDims(operand) != getDims(inputs[0])});
  }
}

bool ProductShaper::hasSpareDims() const {
  return llvm::none_of(sides, [](const Dims &dims) { return dims.empty(); }) &&
         llvm::any_of(sides, [&](const Dims &dims) {
           return llvm::count_if(dims, [&](StringAttr dim) {
                    return facts.get(dim).size > 1 || isTap(dim);
                  }) > 1;
         });
}

/// How far a dimension moves a subscript.
double ProductShaper::getReach(Value subscript, StringAttr dim) const {
  std::optional<LinearForm> form = expandIndex(subscript);
  int64_t step =
      form ? form->terms.lookup(KernelBuilder(kernel).getIota(dim)) : 1;
  return facts.count(dim) *
         static_cast<double>(std::max<int64_t>(std::abs(step), 1));
}

/// Of a free and a summed dimension that share a subscript, the one that moves
/// it less is a tap. Taps stay loops, or work items.
bool ProductShaper::isTap(StringAttr dim) const {
  bool isSummed = llvm::is_contained(sides[kSum], dim);
  for (auto [read, side] : operands)
    for (Value subscript : read.getSubscripts())
      for (StringAttr other : sides[isSummed ? side : kSum])
        if (hasDim(subscript, dim) && hasDim(subscript, other) &&
            getReach(subscript, dim) < getReach(subscript, other) + isSummed)
          return true;
  return false;
}

/// The dimensions that an access varies along, from its last subscript back.
static SetVector<StringAttr> listFromLast(Operation *op) {
  SetVector<StringAttr> dims;
  if (std::optional<MemoryAccess> access = MemoryAccess::match(op))
    for (Value subscript : llvm::reverse(OperandRange(access->subscripts)))
      dims.insert_range(llvm::reverse(getDims(subscript)));
  return dims;
}

/// A side's longest dimension, and its last ones in the order of each tensor.
/// A tile takes the longest that is left, so shorter groups are of no use.
SmallVector<Dims> ProductShaper::listGroups(size_t side) const {
  auto bySize = [&](StringAttr a, StringAttr b) {
    return facts.get(a).size < facts.get(b).size;
  };
  StringAttr longest = *llvm::max_element(llvm::reverse(sides[side]), bySize);
  SmallVector<Dims> groups{{longest}};
  for (Operation &op : KernelOp(kernel).getOps()) {
    Merge merge;
    for (StringAttr dim : listFromLast(&op)) {
      if (!llvm::is_contained(sides[side], dim) || isTap(dim) ||
          facts.get(dim).isDynamic)
        continue;
      merge.dims.insert(merge.dims.begin(), dim);
      if (facts.get(dim).size > 1 &&
          facts.count(merge.dims) >= facts.count(longest) &&
          !llvm::is_contained(groups, merge.dims) &&
          findObstacle(kernel, merge).empty())
        groups.push_back(merge.dims);
    }
  }
  return groups;
}

/// With few filters, a product waits for its pixels. If each row of the image
/// is padded by the window's reach, one fetch serves a whole row of taps.
int64_t ProductShaper::chooseHalo(const Dims &group,
                                  const Groups &groups) const {
  constexpr double kFewFilters = 64, kLineBits = 1024, kMostPadding = 0.15;
  StringAttr last = group.back();
  if (facts.contractions.size() > 1 || facts.get(last).contiguousBytes > 0)
    return 0;
  for (auto [read, side] : operands) {
    if (groups[side] != group || facts.count(groups[1 - side]) > kFewFilters ||
        facts.count(groups[kSum]) * read.getType().getElementTypeBitWidth() >
            kLineBits)
      continue;
    // Only the innermost loop's taps share a fetch.
    auto loops = llvm::filter_to_vector(sides[kSum], [&](StringAttr dim) {
      return facts.get(dim).size > 1 && !llvm::is_contained(groups[kSum], dim);
    });
    for (Value subscript : read.getSubscripts()) {
      if (loops.empty() || !hasDim(subscript, loops.back()) ||
          !hasDim(subscript, last) ||
          getReach(subscript, last) != facts.count(last))
        continue;
      double taps = facts.count(loops.back());
      auto reach = static_cast<int64_t>(getReach(subscript, loops.back()) /
                                        taps * (taps - 1));
      if (static_cast<double>(reach) <= kMostPadding * facts.count(last) &&
          findObstacle(kernel, {group, 0, reach}).empty())
        return reach;
    }
  }
  return 0;
}

/// Padding is multiplied too, and small tiles fetch more for each product.
double ProductShaper::priceProducts(const Groups &groups) const {
  constexpr double kProductsPerClock = 3500, kEdge = 60;
  auto price = [&](size_t rows) {
    double clocks = products / kProductsPerClock, edges = 1;
    for (auto [side, unit, most] :
         {std::tuple(rows, 64.0, 128.0), std::tuple(1 - rows, 16.0, 256.0),
          std::tuple(kSum, 32.0, 64.0)}) {
      double size = facts.count(groups[side]);
      double padded = std::ceil(size / unit) * unit;
      clocks *= padded / size;
      edges += (side == kSum ? kEdge / 4 : kEdge) / std::min(padded, most);
    }
    return clocks * edges;
  };
  return std::min(price(0), price(1));
}

/// The order of a tensor's dimensions that puts two groups last.
static SmallVector<int64_t> putLast(int64_t rank, ArrayRef<int64_t> outer,
                                    ArrayRef<int64_t> inner) {
  SetVector<int64_t> last(llvm::from_range,
                          llvm::concat<const int64_t>(outer, inner));
  auto order = llvm::filter_to_vector(
      llvm::seq(rank), [&](int64_t each) { return !last.contains(each); });
  llvm::append_range(order, last);
  return order;
}

/// The least of fetching an operand as it is, from a copy, or by threads.
double ProductShaper::priceOperand(ReadOp read, size_t side, Groups groups,
                                   SmallVectorImpl<Repack> &repacks) const {
  MemRefType type = read.getSource().getType();
  auto subscripts = llvm::to_vector(read.getSubscripts());
  // The taps of a window of one move nothing.
  for (Dims &group : groups)
    while (group.size() > 1 && facts.get(group.back()).size == 1 &&
           !hasDim(read, group.back()))
      group.pop_back();
  // wgmma transposes only 16-bit elements.
  SmallVector<std::pair<size_t, size_t>> forms{{kSum, side}};
  if (type.getElementTypeBitWidth() == 16)
    forms.emplace_back(side, kSum);
  if (llvm::any_of(forms, [&](auto form) {
        return isFetchable(subscripts, type, groups[form.first],
                           groups[form.second], facts);
      }))
    return 0;

  bool hasVectors =
      (isDense(type) || hasAlignedRows(type)) &&
      llvm::any_of(forms, [&](auto form) {
        StringAttr dim = groups[form.first].back();
        return llvm::equal(getDims(subscripts.back()), ArrayRef(dim)) &&
               facts.get(dim).getVectorWidth(kVectorBits / 8) *
                       type.getElementTypeBitWidth() ==
                   kVectorBits;
      });
  double best = products / std::min(facts.count(groups[1 - side]), 128.0) *
                (hasVectors ? kVectorGatherClocks : kGatherClocks);
  std::optional<Repack> repack;
  for (auto [inner, outer] : forms) {
    Placement line(subscripts, type, groups[inner], facts),
        lines(subscripts, type, groups[outer], facts);
    auto order = putLast(type.getRank(), lines.positions, line.positions);
    SmallVector<int64_t> shape = applyPermutation(type.getShape(), order);
    if (ShapedType::isDynamic(shape.back()))
      continue;
    double elements = countElements(*MemoryAccess::match(read), facts);
    shape.back() = padRow(shape.back(), type.getElementType());
    double clocks = kLaunchClocks + kCopyClocks * elements;
    if (clocks >= best ||
        !isFetchable(applyPermutation(subscripts, order),
                     MemRefType::get(shape, type.getElementType()),
                     groups[inner], groups[outer], facts))
      continue;
    best = clocks;
    repack = {{cast<BlockArgument>(Value(read.getSource())).getArgNumber()},
              order};
  }
  // A second read of the tensor might want another order.
  if (repack && read.getSource().hasOneUse())
    repacks.push_back(*repack);
  return best;
}

double ProductShaper::priceStore(WriteOp write, const Groups &groups) const {
  MemRefType type = write.getDestination().getType();
  double clocks = kScatterClocks;
  for (size_t side : {0, 1}) {
    Placement line(write.getSubscripts(), type, groups[side], facts),
        lines(write.getSubscripts(), type, groups[1 - side], facts);
    if (!line.positions.empty() && line.positions.back() + 1 == type.getRank())
      clocks =
          line.isDense && lines.isDense ? kMatrixStoreClocks : kRowStoreClocks;
  }
  return clocks * facts.count(getDims(write.getValue()));
}

/// A window with too few channels for a step of the sum is summed all at once.
std::optional<Reshaping> ProductShaper::chooseForFewChannels() const {
  constexpr double kLeastChannels = 16;
  auto channels = llvm::filter_to_vector(
      sides[kSum], [&](StringAttr dim) { return !isTap(dim); });
  if (channels.size() == sides[kSum].size() ||
      facts.count(channels) >= kLeastChannels)
    return std::nullopt;
  for (auto [read, side] : operands) {
    if (llvm::none_of(read.getSubscripts(), [&](Value subscript) {
          auto isIn = [&](size_t which) {
            return llvm::any_of(sides[which], [&](StringAttr dim) {
              return hasDim(subscript, dim);
            });
          };
          return isIn(side) && isIn(kSum);
        }))
      continue;
    Reshaping reshaping{{}, chooseWindowMerges(read, sides[kSum], facts)};
    Dims pixels = *llvm::max_element(listGroups(side), [&](auto &a, auto &b) {
      return facts.count(a) < facts.count(b);
    });
    if (pixels.size() > 1)
      reshaping.merges.push_back({pixels});
    return reshaping;
  }
  return std::nullopt;
}

Reshaping ProductShaper::choose(const Target &target) const {
  if (std::optional<Reshaping> reshaping = chooseForFewChannels())
    return *reshaping;
  SmallVector<Groups> choices{Groups()};
  for (size_t side : llvm::seq(sides.size()))
    for (Groups groups : std::exchange(choices, {}))
      for (const Dims &group : listGroups(side)) {
        groups[side] = group;
        choices.push_back(groups);
      }

  Reshaping best;
  double least = INFINITY;
  for (const Groups &groups : choices) {
    Reshaping own;
    double clocks = priceProducts(groups);
    for (auto [read, side] : operands)
      clocks += priceOperand(read, side, groups, own.repacks);
    for (WriteOp write : KernelOp(kernel).getOps<WriteOp>())
      clocks += priceStore(write, groups);
    for (const Dims &group : groups) {
      // Longer dimensions leave more tiles to choose from, and keep a tile's
      // windows together.
      clocks *= 1 - 0.01 * static_cast<double>(group.size());
      if (group.size() > 1)
        own.merges.push_back(
            {group, 0, target.hasWgmma ? chooseHalo(group, groups) : 0});
    }
    if (clocks < least)
      std::tie(least, best) = std::pair(clocks, own);
  }
  return best;
}

/// A transposing copy sees longer rows if it merges the dimensions that stay
/// neighbours.
static SmallVector<Merge> chooseForCopy(const KernelFacts &facts) {
  SmallVector<Merge> merges;
  for (StringAttr dim : facts.accesses.back().dims) {
    Dims pair{dim};
    if (!merges.empty())
      pair.push_back(merges.back().dims.front());
    auto isDense = [&](Operation &op) {
      std::optional<MemoryAccess> access = MemoryAccess::match(&op);
      return isa<IotaOp>(op) ||
             (access &&
              Placement(OperandRange(access->subscripts),
                        cast<MemRefType>(access->memory.getType()), pair, facts)
                  .isDense);
    };
    if (pair.size() == 1 ||
        !llvm::all_of(KernelOp(facts.kernel).getOps(), isDense))
      merges.emplace_back();
    merges.back().dims.insert(merges.back().dims.begin(), dim);
  }
  llvm::erase_if(merges, [&](const Merge &merge) {
    return merge.dims.size() < 2 || !findObstacle(facts.kernel, merge).empty();
  });
  return merges;
}

/// Whether the kernel's contractions are one product, or alike and independent.
static bool hasOneShapeOfProduct(const KernelFacts &facts) {
  if (facts.contractions.empty())
    return false;
  linalg::ContractOp first = facts.contractions.front();
  return llvm::all_of(facts.contractions, [&](linalg::ContractOp each) {
    return keepsTolerance(each) &&
           getDims(each.getResult(0)) == getDims(first.getResult(0)) &&
           getReducedDims(each) == getReducedDims(first) &&
           llvm::none_of(each.getInputs(), [&](Value operand) {
             return facts.followsReduction(operand);
           });
  });
}

/// Ordinary cores are better off with the dimensions as they are.
static Reshaping keepIfOnTensorCores(Reshaping reshaping, KernelOp kernel,
                                     const Target &target) {
  OwningOpRef<KernelOp> trial = kernel.clone();
  for (const Merge &merge : reshaping.merges) {
    if (!findObstacle(*trial, merge).empty())
      return {};
    mergeDims(*trial, merge);
  }
  Schedule schedule = chooseSchedule(*trial, target);
  return schedule.tensorCores || schedule.warpProducts ? reshaping
                                                       : Reshaping();
}

Reshaping mlir::kgen::chooseReshaping(KernelOp kernel, const Target &target) {
  if (!target.isGpu)
    return {};
  KernelFacts facts(kernel);
  if (hasOneShapeOfProduct(facts))
    if (ProductShaper shaper(facts, facts.contractions.front());
        shaper.hasSpareDims())
      return keepIfOnTensorCores(shaper.choose(target), kernel, target);
  if (facts.reductions.empty() && facts.accesses.size() == 2 &&
      facts.accesses[0].contiguous != facts.accesses[1].contiguous)
    return {{}, chooseForCopy(facts)};
  return {chooseRepacks(kernel, target), {}};
}
