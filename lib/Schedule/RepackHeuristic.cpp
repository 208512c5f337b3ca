// Copies the operands of tensor cores that TMA cannot fetch, where the product
// uses each element often enough to pay for the copy.

#include "Fetching.h"
#include "Heuristics.h"
#include "KGen/Dialect/KGen/Utils/Precision.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"

using namespace mlir;
using namespace mlir::kgen;

/// With fewer products for each element, the weights are better read in place.
constexpr double kLeastReuse = 32;
/// With fewer products than this, `cp.async` has brought an operand sooner than
/// another kernel could start. Loads of single elements manage one tile.
constexpr double kLeastProducts = 1 << 26;
constexpr double kOneTile = 64;

/// wgmma transposes only 16-bit elements; others it reads along the sum.
static bool mayBeTransposed(Type element) {
  return element.getIntOrFloatBitWidth() == 16;
}

/// The dimension of a read's source to make contiguous: the last that just an
/// index of a tile runs along, or else the longest of those along the sum.
static std::optional<int64_t> findRow(ReadOp read, linalg::ContractOp product) {
  constexpr int64_t kLeastTile = 16;
  MemRefType type = read.getSource().getType();
  Dims summed = getReducedDims(product);
  std::optional<int64_t> best;
  for (auto [position, subscript] : llvm::enumerate(read.getSubscripts())) {
    bool isSummed = llvm::all_of(getDims(subscript), [&](StringAttr dim) {
      return llvm::is_contained(summed, dim);
    });
    bool isIndex = subscript.getDefiningOp<IotaOp>();
    int64_t size = type.getDimSize(position);
    if (!isIndex || size < kLeastTile)
      continue;
    if (position + 1 == read.getSubscripts().size() &&
        (isSummed || mayBeTransposed(type.getElementType())))
      return position;
    if (isSummed && (!best || size >= type.getDimSize(*best)))
      best = position;
  }
  return best;
}

/// The order of a copy of what `read` reads, if one would serve.
static std::optional<SmallVector<int64_t>>
chooseOrder(ReadOp read, linalg::ContractOp product, const KernelFacts &facts) {
  Dims dims = getReducedDims(product);
  llvm::append_range(dims, getDims(product.getResult(0)));
  std::optional<int64_t> row = findRow(read, product);
  if (!row ||
      facts.count(dims) <=
          kLeastReuse * countElements(*MemoryAccess::match(read), facts))
    return std::nullopt;
  MemRefType type = read.getSource().getType();
  bool hasWords =
      *row + 1 == type.getRank() &&
      getVectorLimit(type) * type.getElementTypeBitWidth() % 32 == 0;
  if (facts.count(dims) < kLeastProducts &&
      (hasWords || facts.count(getReducedDims(product)) <= kOneTile))
    return std::nullopt;
  if (*row + 1 == type.getRank()) {
    if (hasAlignedRows(type))
      return std::nullopt;
    return SmallVector<int64_t>();
  }
  auto order = llvm::to_vector(llvm::seq(type.getRank()));
  std::rotate(order.begin() + *row, order.begin() + *row + 1, order.end());
  return order;
}

/// One kernel copies tensors that differ in at most one dimension.
static bool mayShareKernel(MemRefType a, MemRefType b) {
  return a.getRank() == b.getRank() &&
         llvm::count_if(llvm::zip(a.getShape(), b.getShape()), [](auto sizes) {
           return std::get<0>(sizes) != std::get<1>(sizes);
         }) <= 1;
}

SmallVector<Repack> mlir::kgen::chooseRepacks(KernelOp kernel,
                                              const Target &target) {
  if (!target.isGpu)
    return {};
  KernelFacts facts(kernel);
  if (!chooseSchedule(kernel, target).tensorCores)
    return chooseTapRepacks(facts);
  SmallVector<Repack> repacks;
  DenseSet<Value> copied;
  for (linalg::ContractOp product : facts.contractions) {
    for (Value operand : product.getInputs()) {
      ReadOp read =
          operand.getDefiningOp<MaskOp>() ? nullptr : getWholeRead(operand);
      auto order = read ? chooseOrder(read, product, facts) : std::nullopt;
      if (!order || !copied.insert(read.getSource()).second)
        continue;
      auto *shared = llvm::find_if(repacks, [&](const Repack &other) {
        Value first = kernel.getBody()->getArgument(other.inputs.front());
        return other.order == *order &&
               mayShareKernel(cast<MemRefType>(first.getType()),
                              read.getSource().getType());
      });
      if (shared == repacks.end())
        shared = &repacks.emplace_back(Repack{{}, *order});
      shared->inputs.push_back(
          cast<BlockArgument>(Value(read.getSource())).getArgNumber());
    }
  }
  return repacks;
}
