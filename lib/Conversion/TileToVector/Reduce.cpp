// Whole rows merge first, since that needs no shuffle. Then a row that is wider
// than the result's is folded onto itself.

#include "Reduce.h"

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

namespace {

class Reducer {
public:
  Reducer(tile::ReduceOp op, StringAttr along, Evaluator &evaluator)
      : op(op), along(along), evaluator(evaluator),
        builder(evaluator.getBuilder(op->getBlock(), op.getLoc())),
        inputType(op.getInputs().front().getType()),
        resultType(op.getResult(0).getType()),
        inputWidth(getTileSize(inputType, along)),
        resultWidth(getTileSize(resultType, along)) {}

  void emit() {
    DenseMap<int64_t, SmallVector<Row>> sources;
    for (const Row &row : getRows(inputType, along))
      sources[getDestination(row)].push_back(row);
    for (const Row &row : getRows(resultType, along)) {
      State state = reduce(sources[row.getOffset(resultType)], row);
      for (auto [result, part] : llvm::zip_equal(op.getResults(), state))
        evaluator.set(result, row, part);
    }
  }

private:
  /// The offset of the result's row that an input's row goes into.
  int64_t getDestination(Row row) const {
    for (auto &[dim, index] : row.position)
      index %= getTileSize(resultType, dim);
    return row.getOffset(resultType);
  }

  State reduce(ArrayRef<Row> sources, const Row &destination) {
    State init = read(op.getInits(), destination);
    // Starting from the init makes every step of a sum of products an FMA.
    bool startsFromInit = inputWidth == resultWidth;
    State state = startsFromInit ? init : read(op.getInputs(), sources.front());
    for (const Row &row : sources.drop_front(startsFromInit ? 0 : 1))
      state = merge(state, read(op.getInputs(), row));
    return startsFromInit ? state : merge(init, fold(state));
  }

  State read(ValueRange tiles, const Row &row) {
    return llvm::map_to_vector(tiles, [&](Value tile) {
      return evaluator.getWhole(builder, tile, row);
    });
  }

  /// Narrows rows to the result's width, by halves where it can.
  State fold(State state) {
    for (int64_t width = inputWidth; width > resultWidth;) {
      int64_t parts = width / resultWidth % 2 == 0 ? 2 : width / resultWidth;
      width /= parts;
      State whole = std::exchange(state, slice(state, 0, width));
      for (int64_t part : llvm::seq<int64_t>(1, parts))
        state = merge(state, slice(whole, part * width, width));
    }
    return state;
  }

  State slice(const State &state, int64_t first, int64_t width) {
    auto lanes = llvm::to_vector(llvm::seq(first, first + width));
    return llvm::map_to_vector(state, [&](Value row) -> Value {
      if (width == 1)
        return vector::ExtractOp::create(builder, row, first);
      return vector::ShuffleOp::create(builder, row, row, lanes);
    });
  }

  State merge(const State &a, const State &b) {
    return evaluator.merge(builder, *op.getBody(), a, b);
  }

  tile::ReduceOp op;
  StringAttr along;
  Evaluator &evaluator;
  ImplicitLocOpBuilder builder;
  Type inputType, resultType;
  int64_t inputWidth, resultWidth;
};

} // namespace

void tile::emitReduce(tile::ReduceOp op, StringAttr along,
                      Evaluator &evaluator) {
  Reducer(op, along, evaluator).emit();
}
