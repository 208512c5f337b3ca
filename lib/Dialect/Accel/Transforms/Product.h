// A sum of products in a definition, and how an accelerator would take it.

#ifndef KGEN_DIALECT_ACCEL_TRANSFORMS_PRODUCT_H
#define KGEN_DIALECT_ACCEL_TRANSFORMS_PRODUCT_H

#include "Boxes.h"
#include "Contraction.h"

namespace mlir::kgen::accel {

struct Factor {
  explicit Factor(Value factor);

  /// Before any exact conversions.
  Value value;
  Slice slice;
  /// Absent if the host has to compute the factor.
  std::optional<StridedRead> read;
};

struct Product {
  /// Gives nothing for a reduction that is no sum of two varying factors.
  static std::optional<Product> match(ReduceOp sum);

  /// Why no accelerator could take it; empty if one could.
  std::string findObstacle() const;

  StatementOp getStatement() const {
    return sum->getParentOfType<StatementOp>();
  }

  ReduceOp sum;
  /// The one that has the result's first index to itself comes first.
  std::array<Factor, 2> factors;
  /// The indices of the result, in its order, and those that are summed.
  SmallVector<Value> free, summed;
  /// Together they have every result, and each term that reads no padding.
  std::vector<Box> boxes = {};
  /// Whether a filter or a condition leaves out some terms.
  bool isMasked = false;
};

/// A product, mapped to a matrix intrinsic.
struct Mapping {
  /// The best one, or the reason why the target has none.
  static llvm::Expected<Mapping> choose(const Product &product,
                                        const Accelerator &target);

  struct Operand {
    const Factor *factor;
    /// If the host must first write the factor to a tensor of the intrinsic's
    /// type, the indices of that tensor.
    std::optional<SmallVector<Value>> prepared = {};
    /// Whether it converts the whole tensor that the factor reads instead.
    bool isConverted = false;
  };

  /// For `a` and `b`.
  std::array<Operand, 2> operands;
  /// One for each of the product's boxes.
  std::vector<Contraction> contractions = {};
  /// Whether the result is all that the product's statement holds.
  bool isWholeStatement = false;
  /// The tensor that the accumulator starts from, or null.
  Value addend = {};
};

} // namespace mlir::kgen::accel

#endif // KGEN_DIALECT_ACCEL_TRANSFORMS_PRODUCT_H
