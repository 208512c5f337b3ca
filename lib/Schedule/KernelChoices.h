// The choices of one kernel's sequence.

#ifndef KGEN_SCHEDULE_KERNELCHOICES_H
#define KGEN_SCHEDULE_KERNELCHOICES_H

#include "KGen/Schedule/Choices.h"
#include "KernelFacts.h"
#include "mlir/Dialect/Transform/IR/TransformOps.h"

namespace mlir::kgen {

/// Its choices and changes are named without the prefix.
struct KernelChoices {
  /// `kernel` is null for one that a step of another adds.
  KernelChoices(transform::NamedSequenceOp sequence, KernelOp kernel,
                const Target &target);

  /// Null if there is no such choice.
  const Choice *find(StringRef name) const;

  /// A choice's value after `changes`; 1 if it has none that is a number.
  int64_t get(const Twine &name, const Changes &changes = {}) const;
  int64_t get(StringRef family, const DimFacts &dim,
              const Changes &changes = {}) const {
    return get(family + "." + dim.name.getValue(), changes);
  }

  /// The length of a dimension, or of each part, in whole tiles, if it is
  /// split.
  int64_t getLength(const DimFacts &dim, const Changes &changes = {}) const;
  double countItems(const Changes &changes = {}) const;

  /// Makes the changes in a copy of the sequence.
  void write(transform::NamedSequenceOp copy, Changes changes) const;

  /// Whether the kernels that the sequence adds are others after `changes`.
  bool altersAddedKernels(const Changes &changes) const;

  transform::NamedSequenceOp sequence;
  std::string prefix;
  SmallVector<DimFacts> dims;
  std::vector<Choice> choices;
  bool usesTensorCores = false;
  bool usesThreads = false;
  bool usesWarps = false;
  /// Whether its reductions reuse their operands, as a matrix product does.
  bool isProduct = false;
  /// The bytes that it touches; 0 if unknown.
  double bytes = 0;

private:
  void add(const Twine &name, int64_t value, ArrayRef<int64_t> values);
  void addSizes(const DimFacts &dim);
  void addAttributes(const Target &target);
  void addUnknown();
  void writeSizes(transform::NamedSequenceOp copy,
                  const Changes &changes) const;
  void writeSplit(transform::NamedSequenceOp copy,
                  const Changes &changes) const;
};

std::vector<Move> findMoves(const KernelChoices &kernel, const Target &target);

} // namespace mlir::kgen

#endif // KGEN_SCHEDULE_KERNELCHOICES_H
