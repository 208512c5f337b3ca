#include "WarpProducts.h"

#include "KGen/Dialect/Tile/IR/OperandOps.h"
#include "KGen/Dialect/Tile/IR/Team.h"
#include <numeric>

using namespace mlir;
using namespace mlir::kgen;
using tile::Digit;
using tile::kWarpSize;

constexpr int64_t kMaxWarps = 32;

namespace {
struct Roles {
  StringAttr rows, columns, summed;

  bool operator==(const Roles &) const = default;
};
} // namespace

bool mlir::kgen::hasHalfOperands(linalg::ContractOp product) {
  return llvm::any_of(product.getInputs(), [](Value operand) {
    return isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(operand));
  });
}

static std::optional<Roles> findRoles(linalg::ContractOp product,
                                      StringAttr rows, const NamedSizes &tile) {
  auto getTileDims = [&](Value value) {
    return llvm::filter_to_vector(
        getDims(value), [&](StringAttr dim) { return tile.lookup(dim) > 1; });
  };
  Value lhs = product.getInputs()[0], rhs = product.getInputs()[1];
  if (!hasDim(lhs, rows))
    std::swap(lhs, rhs);
  auto left = getTileDims(lhs), right = getTileDims(rhs),
       result = getTileDims(product.getResult(0));
  if (left.size() != 2 || right.size() != 2 || result.size() != 2 ||
      !llvm::is_contained(result, rows) || hasDim(rhs, rows))
    return std::nullopt;
  Roles roles{rows, result[result[0] == rows], left[left[0] == rows]};
  if (roles.columns == roles.summed || !hasDim(rhs, roles.summed))
    return std::nullopt;
  return roles;
}

/// The roles that all of the kernel's contractions agree on.
static FailureOr<Roles> findRoles(transform::MultiplyInWarpsOp step,
                                  KernelOp kernel, const NamedSizes &tile) {
  SmallVector<std::optional<Roles>> all;
  bool reducesMore = false;
  kernel.walk([&](linalg::LinalgOp op) {
    if (auto product = dyn_cast<linalg::ContractOp>(*op))
      all.push_back(hasHalfOperands(product)
                        ? findRoles(product, step.getRowsAttr(), tile)
                        : std::nullopt);
    else
      reducesMore |= op.getNumReductionLoops() > 0;
  });
  if (all.empty() || !all.front() || !llvm::all_equal(all))
    return step.emitOpError()
           << "needs 16-bit contractions that are all tiled as products of the "
              "same two matrix shapes, one of them with the rows "
           << step.getRowsAttr();
  if (reducesMore && step.getCluster() > 1)
    return step.emitOpError(
        "cannot spread a kernel with other reductions over a cluster");
  return *all.front();
}

tile::SpreadAttr mlir::kgen::getSpread(StringAttr dim,
                                       SmallVector<Digit> digits) {
  llvm::erase_if(digits, [](Digit digit) { return digit.size == 1; });
  return tile::SpreadAttr::get(dim.getContext(), dim, digits);
}

/// All that is not a product's operand: neighbouring threads take neighbouring
/// results, and as many threads as can have some.
static tile::LayoutAttr layOutResults(KernelOp kernel, Roles roles,
                                      const NamedSizes &tile, int64_t threads) {
  StringAttr inner = roles.rows, outer = roles.columns;
  kernel.walk([&](linalg::ContractOp product) {
    if (getDims(product.getResult(0)).back() == outer)
      std::swap(inner, outer);
  });
  auto spread = [&](StringAttr dim, int64_t most, int64_t stride) {
    int64_t count = std::gcd(tile.lookup(dim), most);
    return getSpread(dim, {Digit::registers(tile.lookup(dim) / count),
                           Digit::threads(count, stride)});
  };
  int64_t across = std::gcd(tile.lookup(inner), threads);
  // Outside the products, the sum meets only the columns in a tile.
  return tile::LayoutAttr::get(
      kernel.getContext(),
      {spread(inner, threads, 1), spread(outer, threads / across, across),
       inner == roles.rows ? spread(roles.summed, across, 1)
                           : spread(roles.summed, threads / across, across)});
}

LogicalResult mlir::kgen::layOutWarpProducts(transform::MultiplyInWarpsOp step,
                                             KernelOp kernel,
                                             const NamedSizes &tile,
                                             const NamedSizes &warps,
                                             const NamedSizes &vectors) {
  FailureOr<Roles> roles = findRoles(step, kernel, tile);
  if (failed(roles))
    return failure();
  auto [rows, columns, summed] = *roles;
  for (auto [dim, count] :
       llvm::concat<const std::pair<StringAttr, int64_t>>(warps, vectors))
    if ((dim != rows && dim != summed) || !llvm::isPowerOf2_64(count))
      return step.emitOpError()
             << "takes warps and vectors in powers of two along " << rows
             << " and " << summed << ", but has " << count << " along " << dim;
  auto get = [](const NamedSizes &sizes, StringAttr dim) {
    return std::max<int64_t>(sizes.lookup(dim), 1);
  };
  auto cluster = static_cast<int64_t>(step.getCluster());
  int64_t team = get(warps, rows) * get(warps, summed);
  if (get(warps, summed) % cluster != 0 || team > kMaxWarps * cluster)
    return step.emitOpError()
           << "needs the same number of warps along " << summed
           << " for each block of the cluster, and at most " << kMaxWarps
           << " warps a block";

  // A thread of mma.sync holds two rows and four terms.
  for (auto [dim, multiple] :
       {std::pair(rows, get(warps, rows) * 8 *
                            std::max<int64_t>(get(vectors, rows), 2)),
        std::pair(summed, get(warps, summed) * 4 *
                              std::max<int64_t>(get(vectors, summed), 4)),
        std::pair(columns, int64_t{8})})
    if (tile.lookup(dim) % multiple != 0)
      return step.emitOpError()
             << "needs a multiple of " << multiple << " along " << dim
             << ", but the tile has " << tile.lookup(dim);

  auto spread = [&](StringAttr dim, int64_t warpStride, Digit lanes) {
    int64_t count = get(warps, dim), vector = get(vectors, dim);
    return getSpread(dim, {Digit::threads(count, warpStride * kWarpSize),
                           Digit::registers(tile.lookup(dim) /
                                            (count * lanes.size * vector)),
                           lanes, Digit::registers(vector)});
  };
  Builder builder(kernel);
  kernel->setAttr(tile::kFragmentsAttrName,
                  builder.getAttr<tile::LayoutAttr>(ArrayRef{
                      spread(rows, 1, Digit::threads(8, 4)),
                      spread(summed, get(warps, rows), Digit::threads(4, 1))}));
  kernel->setAttr(tile::kLayoutAttrName,
                  layOutResults(kernel, *roles, tile, team * kWarpSize));

  if (cluster > 1)
    kernel->setAttr(tile::kTeamBlocksAttrName,
                    builder.getI64IntegerAttr(cluster));
  if (step.getReadOnce())
    kernel->setAttr(tile::kReadOnceAttrName, builder.getUnitAttr());
  return success();
}
