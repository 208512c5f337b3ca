// What the heuristics know of an untiled kernel.

#ifndef KGEN_SCHEDULE_KERNELFACTS_H
#define KGEN_SCHEDULE_KERNELFACTS_H

#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"

namespace mlir::kgen {

struct DimFacts {
  StringAttr name;
  /// At least 1; the hint if the dimension is dynamic.
  int64_t size = 1;
  bool isDynamic = false;
  bool isOutput = false;
  bool isReduced = false;
  bool isScanned = false;
  /// An output dimension that every reduction and every output varies along.
  bool isRow = false;
  /// Whether work along it waits for a reduction, and so takes a second pass.
  bool isRevisited = false;
  /// The bytes of the tensors that are contiguous along it.
  double contiguousBytes = 0;
  /// The size of an element of the largest of those tensors.
  int64_t elementBytes = 4;

  /// The most elements, up to `bytes`, that one aligned access can take.
  int64_t getVectorWidth(int64_t bytes) const;
};

/// A read or a write.
struct AccessFacts {
  /// The dimensions that it varies along, the fastest in memory first.
  Dims dims;
  StringAttr contiguous;
  double bytes = 0;
  int64_t elementBytes = 1;
  bool isRead = false;
  /// Whether its last subscript is just an index, which spans the tensor's
  /// rows.
  bool hasWholeRows = false;
  /// Whether its last subscript slides a window over the tensor's rows.
  bool hasWindow = false;
};

struct KernelFacts {
  explicit KernelFacts(KernelOp kernel);

  const DimFacts &get(StringAttr dim) const;
  /// The largest of the dimensions that `accepts`, the last among equals.
  const DimFacts *findLargest(function_ref<bool(StringAttr)> accepts) const;
  double count(ArrayRef<StringAttr> names) const;

  /// The dimension that most of the memory is contiguous along, or null.
  const DimFacts *getInnermost() const;

  /// The largest access that is contiguous along `dim`, or null.
  const AccessFacts *getLargestAccess(StringAttr dim) const;

  /// Whether `value` depends on the result of a reduction.
  bool followsReduction(Value value) const { return derived.contains(value); }

  KernelOp kernel;
  /// In the kernel's order.
  SmallVector<DimFacts> dims;
  SmallVector<AccessFacts> accesses;
  SmallVector<Operation *> reductions;
  SmallVector<linalg::ContractOp> contractions;
  /// Two output dimensions along which a reduction reuses its operands, as a
  /// matrix product does, the more contiguous one last; or none.
  Dims reuse;
  /// An output dimension along which a reduction reuses an operand, or null.
  StringAttr sharer;

private:
  void addAccess(Operation *op, Value elements, Value memory,
                 ValueRange subscripts);
  void findAccesses();
  void findRevisits();
  void findReuse();

  DenseSet<Value> derived;
};

/// The dimension along which an access is contiguous in memory, or null.
StringAttr getContiguousDim(Value memory, ValueRange subscripts);

} // namespace mlir::kgen

#endif // KGEN_SCHEDULE_KERNELFACTS_H
