// Rebuilds an untiled kernel over other dimensions. Indices are operands and
// types follow from operands, so it is enough to say what the old iotas become.

#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_REINDEXER_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_REINDEXER_H

#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::kgen {

class Reindexer {
public:
  /// Whether it knows every op of the kernel. It does not know scans, say.
  static bool accepts(KernelOp kernel);

  /// Takes away all of the kernel but its arguments and its scalars. The old
  /// ops live as long as this object.
  explicit Reindexer(KernelOp kernel);

  Block &getOld() { return old.front(); }
  KernelBuilder &getBuilder() { return builder; }

  /// Adds an old dimension, unchanged, after those added so far.
  void keep(IotaOp iota);

  /// Makes `replacement` stand for an old value.
  void substitute(Value value, Value replacement) {
    values.map(value, replacement);
  }

  /// Makes the reductions along an old dimension run along `iota` too.
  void reduceAlong(StringAttr dim, Value iota) { reduced[dim].push_back(iota); }

  /// The new form of an old value, built on first use.
  Value get(Value value);

  /// Builds the new form of all that the kernel wrote.
  void rewriteWrites();

private:
  SmallVector<Value> getAll(ValueRange range);
  SmallVector<Value> rebuild(Operation *op);
  Value rebuildMask(MaskOp mask);
  void rewrite(WriteOp write);
  SmallVector<Value> rebuildLinalg(linalg::LinalgOp op);

  Region old;
  IRMapping values;
  KernelBuilder builder;
  DenseMap<StringAttr, SmallVector<Value>> reduced;
};

/// The scalar that each result of a Linalg reduction starts from.
SmallVector<Value> getIdentities(Operation *reduction);

/// Copies a generic's scalar code, to work on `arguments`, and gives what it
/// yields. `outer` maps the values that it uses from outside.
SmallVector<Value> copyBody(OpBuilder &builder, linalg::GenericOp generic,
                            ValueRange arguments, IRMapping &outer);

bool hasReductions(KernelOp kernel);

/// Erases the ops of an untiled kernel that no write needs.
void eraseDeadOps(KernelOp kernel);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_REINDEXER_H
