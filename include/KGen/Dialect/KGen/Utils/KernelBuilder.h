// Builds and inspects the Linalg of a kernel. Since every tensor names its
// dimensions, indexing maps and result types follow from the operands.

#ifndef KGEN_DIALECT_KGEN_UTILS_KERNELBUILDER_H
#define KGEN_DIALECT_KGEN_UTILS_KERNELBUILDER_H

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::kgen {

using TileSizes = DenseMap<StringAttr, int64_t>;

class KernelBuilder : public ImplicitLocOpBuilder {
public:
  /// Builds scalar code: the value of an element, from its operands' elements.
  using ElementFn = function_ref<Value(ImplicitLocOpBuilder &, ValueRange)>;
  /// Builds the merge of two states.
  using MergeFn = function_ref<SmallVector<Value>(ImplicitLocOpBuilder &,
                                                  ValueRange, ValueRange)>;

  /// Builds at the end of an untiled kernel.
  explicit KernelBuilder(KernelOp kernel);

  /// Builds tiles in front of `before`, while the kernel is being tiled.
  KernelBuilder(KernelOp kernel, const TileSizes &tileSizes, Operation *before);

  /// Adds a dimension after the others, with a name like `name`. `size` is a
  /// constant, or an argument of the kernel that is about `hint`.
  IotaOp addDim(StringRef name, OpFoldResult size, int64_t hint);
  IotaOp getIota(StringAttr dim) const { return iotas.lookup(dim); }
  Value getSize(IotaOp iota);

  /// The dimensions that any of the values has, in the kernel's order.
  Dims unite(ValueRange values) const;
  RankedTensorType getType(ArrayRef<StringAttr> dims, Type element) const;

  Value getConstant(Type type, double value);
  Value makeFilled(ArrayRef<StringAttr> dims, Value element);

  /// Applies scalar code to each element; to scalars, it applies it directly.
  Value map(ValueRange operands, Type element, ElementFn body);

  /// Maps an op whose result has the element type of its last operand.
  template <typename Op>
  Value apply(ValueRange operands) {
    return map(operands, getElementTypeOrSelf(operands.back()),
               [](ImplicitLocOpBuilder &builder, ValueRange elements) {
                 return Op::create(builder, elements.back().getType(),
                                   elements);
               });
  }
  Value convert(Value value, Type element);
  Value compare(arith::CmpIPredicate predicate, Value lhs, Value rhs);
  Value compare(arith::CmpFPredicate predicate, Value lhs, Value rhs);

  Value read(Value source, ValueRange subscripts);
  Value mask(Value value, ValueRange conditions, ValueRange along, Value fill);

  /// Merges the states in `inputs` along the dimensions of the iotas `along`.
  ValueRange reduce(ValueRange inputs, ValueRange identities, ValueRange along,
                    MergeFn merge);

  /// Reduces with a binary op.
  template <typename Op>
  Value reduceWith(Value input, Value identity, ValueRange along) {
    auto merge = [](ImplicitLocOpBuilder &builder, ValueRange a, ValueRange b) {
      return SmallVector<Value>{Op::create(builder, a.front(), b.front())};
    };
    return reduce(input, identity, along, merge).front();
  }

  /// The sum of `lhs * rhs` along the dimensions of the iotas `along`, in f32,
  /// or in i64 for integers.
  linalg::ContractOp contract(Value lhs, Value rhs, ValueRange along);

private:
  Value makeEmpty(ArrayRef<StringAttr> dims, Type element);
  SmallVector<AffineMap> getMaps(ArrayRef<StringAttr> loops, ValueRange inputs,
                                 ValueRange outputs);

  KernelOp kernel;
  const TileSizes *tileSizes = nullptr;
  llvm::MapVector<StringAttr, IotaOp> iotas;
};

/// A single scalar op, applied to each element of its operands.
struct MappedOp {
  Operation *op = nullptr;
  SmallVector<Value> operands;

  template <typename... Ops>
  bool is() const {
    return isa_and_nonnull<Ops...>(op);
  }
};

/// The op behind a scalar or behind the result of `KernelBuilder::map`, if any.
MappedOp getMappedOp(Value value);

/// The dimensions that a Linalg op reduces; none for any other op.
Dims getReducedDims(Operation *op);

/// The op that merges a reduction's states, if that takes just one.
Operation *getMergeOp(Operation *reduction);

/// Appends the conditions whose conjunction is `condition`.
void splitConjunction(Value condition, SmallVectorImpl<Value> &conjuncts);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_UTILS_KERNELBUILDER_H
