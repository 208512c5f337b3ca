// A scan across rows merges them one after another. A scan along a row merges
// it with itself, shifted by 1, 2, 4, ... lanes.

#include "Scan.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

namespace {

class Scanner {
public:
  Scanner(ScanOp op, Evaluator &evaluator)
      : op(op), evaluator(evaluator),
        builder(evaluator.getBuilder(op->getBlock(), op.getLoc())),
        length(getTileSize(op.getType(0), op.getDimAttr())) {}

  void scanAcross(const Row &line) {
    State total = read(op.getInits(), line);
    for (int64_t step : llvm::seq(length)) {
      Row row = line;
      row.position[op.getDimAttr()] = getLane(step);
      State before = total;
      total = merge(before, read(op.getInputs(), row));
      write(op.getPrefixes(), row, op.getExclusive() ? before : total);
    }
    write(op.getTotals(), line, total);
  }

  void scanAlong(const Row &line) {
    Row row = line.extend(op.getDimAttr());
    State state = read(op.getInputs(), row);
    for (int64_t distance = 1; distance < length; distance *= 2) {
      State merged = merge(shift(state, distance, state), state);
      state = blend(state, merged, [&](int64_t step) {
        return step < distance ? getLane(step) : length + getLane(step);
      });
    }
    State init = read(op.getInits(), line);
    for (auto [part, like] : llvm::zip(init, state))
      part = splat(builder, part, like.getType());
    state = merge(init, state);
    write(op.getPrefixes(), row,
          op.getExclusive() ? shift(state, 1, init) : state);
    write(op.getTotals(), line,
          llvm::map_to_vector(state, [&](Value part) -> Value {
            return vector::ExtractOp::create(builder, part,
                                             getLane(length - 1));
          }));
  }

private:
  /// The position that the scan reaches at a step, and the other way round.
  int64_t getLane(int64_t step) const {
    return ScanOp(op).getReverse() ? length - 1 - step : step;
  }

  /// Picks each step's lane from those of `a` followed by those of `b`.
  State blend(const State &a, const State &b,
              function_ref<int64_t(int64_t)> pick) {
    auto lanes = llvm::map_to_vector(
        llvm::seq(length), [&](int64_t lane) { return pick(getLane(lane)); });
    State blended;
    for (auto [first, second] : llvm::zip(a, b))
      blended.push_back(
          vector::ShuffleOp::create(builder, first, second, lanes));
    return blended;
  }

  /// Moves each lane `distance` steps on. The first lanes come from `fill`.
  State shift(const State &state, int64_t distance, const State &fill) {
    return blend(fill, state, [&](int64_t step) {
      return step < distance ? getLane(step)
                             : length + getLane(step - distance);
    });
  }

  State read(ValueRange tiles, const Row &row) {
    return llvm::map_to_vector(tiles, [&](Value tile) {
      return evaluator.getWhole(builder, tile, row);
    });
  }

  void write(ValueRange tiles, const Row &row, const State &state) {
    for (auto [tile, part] : llvm::zip_equal(tiles, state))
      evaluator.set(tile, row, part);
  }

  State merge(const State &a, const State &b) {
    return evaluator.merge(builder, *op.getBody(), a, b);
  }

  ScanOp op;
  Evaluator &evaluator;
  ImplicitLocOpBuilder builder;
  int64_t length;
};

} // namespace

void tile::emitScan(ScanOp op, StringAttr along, Evaluator &evaluator) {
  Scanner scanner(op, evaluator);
  // Steps that come one after another cannot share a vector.
  if (op.getSerial() && along == op.getDimAttr())
    along = nullptr;
  bool isAlong = along == op.getDimAttr();
  for (const Row &line :
       getRows(op.getInits().front().getType(), isAlong ? nullptr : along)) {
    if (isAlong)
      scanner.scanAlong(line);
    else
      scanner.scanAcross(line);
  }
}
