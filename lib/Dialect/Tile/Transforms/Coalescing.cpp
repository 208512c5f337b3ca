#include "Coalescing.h"

#include "KGen/Dialect/KGen/Utils/Strides.h"
#include "KGen/Dialect/Tile/IR/AsyncOps.h"
#include "Recompute.h"
#include <numeric>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// A warp exchanges so many rows, and at most so many columns, at a time.
constexpr int64_t kWarpRows = 16, kMostColumns = 64;

/// The longest aligned vectors that a store has along `dim`.
static int64_t findVectorWidth(StoreOp store, StringAttr dim,
                               ProgressionAnalysis &analysis) {
  int64_t width =
      std::gcd<int64_t>(getVectorLimit(store.getMemory().getType()), 8);
  auto fits = [&](OpOperand &subscript) {
    bool isLast = &subscript == &store->getOpOperands().back();
    auto run = analysis.get(subscript.get(), dim, width);
    return run && run->step == isLast &&
           (!isLast || run->alignment % width == 0);
  };
  while (width > 1 && !llvm::all_of(store.getSubscriptsMutable(), fits))
    width /= 2;
  return width;
}

/// Each warp keeps its rows. Its lanes take vectors along one dimension, and
/// those that are left over share out the other.
static LayoutAttr getCoalescedLayout(Type tile, StringAttr rows,
                                     StringAttr along, int64_t vector) {
  LayoutAttr old = getLayout(tile);
  auto getExtent = [&](StringAttr dim) {
    return dim == rows ? kWarpRows
                       : std::gcd(getTileSize(tile, dim), kMostColumns);
  };
  int64_t lanes = std::min(getExtent(along) / vector, kWarpSize);
  auto spreads = llvm::map_to_vector(old.getSpreads(), [&](SpreadAttr spread) {
    StringAttr dim = spread.getDim();
    SmallVector<Digit> digits;
    if (dim == rows)
      llvm::append_range(digits, spread.getDigits().drop_back(2));
    int64_t size = dim == rows ? kWarpRows : getTileSize(tile, dim);
    if (dim == along)
      digits.append({Digit::registers(size / (lanes * vector)),
                     Digit::threads(lanes, 1), Digit::registers(vector)});
    else
      digits.append({Digit::registers(size * lanes / kWarpSize),
                     Digit::threads(kWarpSize / lanes, lanes)});
    llvm::erase_if(digits, [](Digit digit) { return digit.size == 1; });
    return SpreadAttr::get(tile.getContext(), dim, digits);
  });
  return LayoutAttr::get(tile.getContext(), spreads);
}

void tile::tryCoalesce(StoreOp store, StringAttr rows,
                       ProgressionAnalysis &analysis) {
  Type tile = store.getValue().getType();
  SmallVector<StringAttr> dims = getTileDims(tile);
  Type element = getElementTypeOrSelf(tile);
  if (dims.size() != 2 || !llvm::is_contained(dims, rows) ||
      element.getIntOrFloatBitWidth() != 16 ||
      !llvm::all_of(store.getSubscripts(),
                    [](Value each) { return getCheapSlice(each).has_value(); }))
    return;
  SpreadAttr columns = getLayout(tile).lookup(dims[dims[0] == rows]);
  SmallVector<StringAttr> along =
      getTileDims(store.getSubscripts().back().getType());
  if (along.size() != 1 ||
      countPositions(columns.getDigits()) % kWarpRows != 0 ||
      countConsecutive(columns.getDigits()) != 2)
    return;

  LayoutAttr layout =
      getCoalescedLayout(tile, rows, along.front(),
                         findVectorWidth(store, along.front(), analysis));
  ImplicitLocOpBuilder builder(store.getLoc(), store);
  store.getValueMutable().assign(
      ExchangeOp::create(builder, getTileType(layout, element),
                         store.getValue(), rows, along.front() == rows));
  Recomputer subscripts(builder, layout, {});
  for (OpOperand &subscript : store.getSubscriptsMutable())
    subscript.set(subscripts.get(subscript.get()));
}
