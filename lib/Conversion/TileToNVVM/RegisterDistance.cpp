#include "RegisterDistance.h"

#include "KGen/Dialect/KGen/Utils/Strides.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// Subscripts share their operands, so a deep search could take very long.
constexpr int kMaxDepth = 10;

static std::optional<int64_t> keepSmall(int64_t number) {
  return llvm::isInt<31>(number) ? std::optional(number) : std::nullopt;
}

/// Narrowing casts are made only where the value provably fits.
Value tile::skipCopies(Value value) {
  while (isa_and_nonnull<BroadcastOp, arith::ExtSIOp, arith::TruncIOp>(
      value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

static std::optional<int64_t> getConstant(Value value) {
  APInt constant;
  if (!matchPattern(skipCopies(value), m_ConstantInt(&constant)))
    return std::nullopt;
  return keepSmall(constant.getSExtValue());
}

static std::optional<int64_t> findInDivision(Operation *division,
                                             const RegisterIndex &index) {
  auto iota = skipCopies(division->getOperand(0)).getDefiningOp<tile::IotaOp>();
  int64_t divisor = getConstant(division->getOperand(1)).value_or(0);
  if (!iota || getConstant(iota.getOrigin()) != 0 || divisor < 1)
    return std::nullopt;
  SpreadAttr spread = getLayout(iota.getType()).getSpreads().front();
  ArrayRef<Digit> digits = spread.getDigits();
  // How much further on the last thread is than the first.
  int64_t span = countPositions(digits) - 1 -
                 getPosition(digits, 0, countRegisters(digits) - 1);
  int64_t position = getPosition(digits, 0, index.lookup(spread.getDim()));
  if (position % divisor + span >= divisor)
    return std::nullopt;
  return isa<arith::DivUIOp>(division) ? position / divisor
                                       : position % divisor;
}

static std::optional<int64_t> find(Value tile, const RegisterIndex &index,
                                   int depth) {
  tile = skipCopies(tile);
  LayoutAttr layout = getLayout(tile.getType());
  Operation *op = tile.getDefiningOp();
  if (joinRegister(layout, index) == 0 || getConstant(tile))
    return 0;
  if (!op || depth > kMaxDepth)
    return std::nullopt;
  if (isa<tile::IotaOp>(op))
    return getPosition(layout.getSpreads().front().getDigits(), 0,
                       joinRegister(layout, index));
  if (isa<arith::DivUIOp, arith::RemUIOp>(op))
    return findInDivision(op, index);
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return std::nullopt;

  bool isProduct = isa<arith::MulIOp>(op);
  std::optional<int64_t> lhs = find(op->getOperand(0), index, depth + 1),
                         rhs = isProduct
                                   ? getConstant(op->getOperand(1))
                                   : find(op->getOperand(1), index, depth + 1);
  if (!lhs || !rhs)
    return std::nullopt;
  return keepSmall(isProduct                ? *lhs * *rhs
                   : isa<arith::AddIOp>(op) ? *lhs + *rhs
                                            : *lhs - *rhs);
}

std::optional<int64_t> tile::findDistance(Value tile,
                                          const RegisterIndex &index) {
  return find(tile, index, 0);
}

std::optional<int64_t> tile::findOffset(ValueRange subscripts,
                                        MemRefType memory,
                                        const RegisterIndex &index) {
  SmallVector<int64_t> steps;
  for (Value subscript : subscripts) {
    std::optional<int64_t> distance = findDistance(subscript, index);
    if (!distance)
      return std::nullopt;
    steps.push_back(*distance);
  }
  return getDistance(memory, steps);
}
