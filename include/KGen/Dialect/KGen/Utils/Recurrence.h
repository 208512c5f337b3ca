// What a statement that reads its own earlier elements depends on.

#ifndef KGEN_DIALECT_KGEN_UTILS_RECURRENCE_H
#define KGEN_DIALECT_KGEN_UTILS_RECURRENCE_H

#include "KGen/Dialect/KGen/IR/DependentOps.h"

namespace mlir::kgen {

class Recurrence {
public:
  /// The longest lag whose elements a scan keeps in registers.
  static constexpr int64_t kLongestLag = 16;

  /// Gives nothing unless `statement` has a `kgen.earlier`.
  static std::optional<Recurrence> match(StatementOp statement);

  BlockArgument getStep() const {
    return cast<BlockArgument>(EarlierOp(reads.front()).getStep());
  }

  /// Whether a value in the statement depends on earlier elements.
  bool feeds(Value value) const { return fed.contains(value); }
  bool feeds(Operation &op) const { return feeds(op.getResult(0)); }

  /// Whether the elements along an index never read each other.
  bool isLane(BlockArgument index) const;

  /// How many steps back a read goes, if that is a constant.
  static std::optional<int64_t> getLag(EarlierOp read);

  /// Why no scan can carry it, or nothing.
  StringRef findObstacle() const;
  bool isScan() const { return findObstacle().empty(); }

  /// The longest lag of one that a scan can carry.
  int64_t getOrder() const;

  /// Whether the new element of such a one is a constant plus a multiple of
  /// each earlier one, which conditions may choose between.
  bool isLinear() const;

private:
  bool isLinear(Operation &op) const;

  StatementOp statement;
  SmallVector<EarlierOp> reads;
  DenseSet<Value> fed;
};

/// Whether `statement` is a recurrence that only plain loops can evaluate.
bool needsPlainLoops(StatementOp statement);

/// Whether `op` reads earlier elements of its statement, or uses such a read.
bool isRecurrent(Operation *op);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_UTILS_RECURRENCE_H
