#include "Orientation.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/Splitting.h"
#include "KGen/Dialect/KGen/Utils/Indices.h"
#include "KGen/Dialect/KGen/Utils/Precision.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"

using namespace mlir;
using namespace mlir::kgen;

constexpr int64_t kBarrierBytes = 1024;

static StringAttr nameLargest(const KernelFacts &facts,
                              function_ref<bool(StringAttr)> accepts) {
  const DimFacts *largest = facts.findLargest(accepts);
  return largest ? largest->name : StringAttr();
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
         nameLargest(facts,
                     [&](StringAttr dim) {
                       return hasDim(rhs, dim) && !hasDim(lhs, dim);
                     }),
         nameLargest(facts, [&](StringAttr dim) {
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

/// Whether padding would mask an operand that TMA could otherwise fetch, or a
/// part's share of a result that it could otherwise store.
bool Orientation::needsWholeTiles(StringAttr dim) const {
  const DimFacts &own = facts.get(dim);
  bool isPart =
      own.isOutput && own.isReduced &&
      llvm::any_of(KernelOp(facts.kernel).getOps<IotaOp>(),
                   [](IotaOp iota) { return iota->hasAttr(kPartAttrName); });
  return !own.isDynamic && own.size % kPanel == 0 &&
         (isPart || llvm::any_of(products, [&](Roles product) {
            return product.summed == dim &&
                   llvm::any_of(product.op.getInputs(), [&](Value operand) {
                     auto mask = operand.getDefiningOp<MaskOp>();
                     return mask && mask.getConditions().empty() &&
                            mask.getValue().getDefiningOp<ReadOp>();
                   });
          }));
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
  for (Roles product : products)
    tile[product.summed] = std::min(
        tile[product.summed], OperandTypes(product.op).getLongestStretch());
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

/// A thread holds every accumulator, a chained operand at half size, and what
/// the epilogue loads. It gets fewer registers if the producer has to compute.
bool Orientation::fitsRegisters(const NamedSizes &tile, Shape shape,
                                const Target &target) const {
  int64_t columns = isChained ? shape.columns / 2 : 0;
  bool isFetched = true;
  for (Roles product : products) {
    columns += tile.lookup(product.columns) * countSumRegisters(product.op);
    for (Value operand : product.op.getInputs()) {
      // The consumers of a chain clear the lines that stored flags rule out.
      if (auto mask = operand.getDefiningOp<MaskOp>();
          mask && isChained &&
          llvm::all_of(mask.getConditions(),
                       [](Value each) { return each.getDefiningOp<ReadOp>(); }))
        operand = mask.getValue();
      ReadOp read = getWholeRead(operand);
      isFetched &= facts.followsReduction(operand) ||
                   (read && hasAlignedRows(read.getSource().getType()));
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
  // An epilogue that only converts needs few registers of its own. It is slower
  // for the lack of them, which only a long sum repays.
  constexpr int64_t kLongSum = 2048;
  bool isBare =
      !isChained && facts.get(products.front().summed).size >= kLongSum &&
      facts.accesses.size() == 3 && facts.reductions.size() == 1 &&
      !llvm::any_of(
          KernelOp(facts.kernel).getOps<linalg::GenericOp>(), [](auto op) {
            return !getMappedOp(op.getResult(0)).template is<ConvertOp>();
          });
  int64_t budget = overlaps ? 176 : isBare ? 208 : 192;
  // Without setmaxnreg, three warpgroups have 168 registers each.
  if (!target.hasWgmma && shape.warpgroups > 1)
    budget = 160;
  isFetched &= target.hasWgmma;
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

Fetch Orientation::getFetch(Roles product, StringAttr dim) const {
  ValueRange operands = product.op.getInputs();
  return mlir::kgen::getFetch(operands[hasDim(operands[1], dim)], dim);
}

std::optional<Orientation> Orientation::orient(const KernelFacts &facts,
                                               int side) {
  ValueRange operands = linalg::ContractOp(facts.contractions[0]).getInputs();
  StringAttr rows = nameLargest(facts, [&](StringAttr dim) {
    return facts.get(dim).isRow && hasDim(operands[side], dim) &&
           !hasDim(operands[1 - side], dim);
  });
  return rows ? Orientation::match(facts, rows) : std::nullopt;
}

bool Orientation::fits(Shape shape, const Target &target) const {
  StringAttr columns = products.front().columns;
  NamedSizes tile = getTile(shape);
  bool cutsPanels =
      shape.columns % kPanel != 0 && shape.columns != getPanelWidth(columns, 2);
  return countStages(tile,
                     target.sharedBytes - shape.getStagingBytes(target)) >= 2 &&
         fitsRegisters(tile, shape, target) &&
         llvm::all_of(products,
                      [&](Roles product) {
                        return OperandTypes(product.op)
                            .allowsColumns(tile.lookup(product.columns));
                      }) &&
         !(isChained && shape.columns % 16 != 0) &&
         !(cutsPanels && needsWholePanels(columns)) &&
         !(facts.get(columns).size % shape.columns != 0 &&
           needsWholeTiles(columns));
}
