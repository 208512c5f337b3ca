// Turns the sums of products that tensor cores could take into contractions.

#include "ByteProducts.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Utils/Precision.h"
#include "KGen/Dialect/KGen/Utils/Remarks.h"
#include "UsedElements.h"
#include "mlir/IR/Matchers.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_FORMCONTRACTIONSPASS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

namespace {

/// One side of a product.
struct Side {
  SmallVector<Factor> factors;
  Dims dims;
  /// The tensor that is all of it, if the contraction takes that as it is.
  Value narrow;

  bool covers(Value value) const {
    return llvm::all_of(getDims(value), [&](StringAttr dim) {
      return llvm::is_contained(dims, dim);
    });
  }
};

class ContractionFormer {
public:
  ContractionFormer(KernelBuilder &builder, Operation *sum, MaskOp mask)
      : builder(builder), sum(sum), mask(mask) {}

  void rewrite();

private:
  bool isSummed(Value value) { return variesAlong(value, mask.getAlong()); }
  void refuse(StringRef reason) {
    remarkRefusal(sum->getLoc(), sum->getParentOfType<KernelOp>().getName(),
                  "tensor cores", reason);
  }
  LogicalResult partition(ArrayRef<Factor> factors);
  LogicalResult chooseBytes();
  LogicalResult chooseFloats();

  bool isNarrowed(Value condition, const Side &side);
  Value buildOperand(const Side &side);

  KernelBuilder &builder;
  Operation *sum;
  MaskOp mask;
  std::array<Side, 2> sides;
  /// The factors that do not vary along the sum.
  SmallVector<Factor> outside;
  bool mayUseTFloat32 = false;
};

} // namespace

/// The 16-bit float tensor that is all of a side, or null.
static Value getNarrowTensor(const Side &side) {
  if (side.factors.size() != 1 || side.factors.front().isDivisor)
    return {};
  MappedOp mapped = getMappedOp(side.factors.front().value);
  return mapped.is<ConvertOp>() &&
                 isa<Float16Type, BFloat16Type>(
                     getElementTypeOrSelf(mapped.operands.front()))
             ? mapped.operands.front()
             : Value();
}

/// The read whose elements `value` merely converts, negates or masks, or null.
static ReadOp getGivenTensor(Value value) {
  MappedOp mapped = getMappedOp(value);
  if (mapped.is<ConvertOp, arith::NegFOp>())
    return getGivenTensor(mapped.operands[0]);
  if (mapped.is<arith::SelectOp>())
    for (int side : {1, 2})
      if (matchPattern(mapped.operands[side], m_Constant()))
        return getGivenTensor(mapped.operands[3 - side]);
  return value.getDefiningOp<ReadOp>();
}

/// The contract lets us round a computed operand to the type of the `narrow`
/// one, but not a tensor that the user gave, unless that changes nothing.
static bool mayRound(const Side &side, Value narrow) {
  if (!narrow || getNarrowTensor(side))
    return false;
  ReadOp read = getGivenTensor(side.factors.front().value);
  return side.factors.size() > 1 || !read || read->hasAttr(kMayRoundAttrName) ||
         read.getType().getElementTypeBitWidth() <= 8 ||
         read.getType().getElementType() == getElementTypeOrSelf(narrow);
}

/// Deals the factors to two sides that each have a dimension of their own.
LogicalResult ContractionFormer::partition(ArrayRef<Factor> factors) {
  SmallVector<Factor> inside;
  for (Factor factor : factors)
    (isSummed(factor.value) ? inside : outside).push_back(factor);
  if (inside.empty())
    return failure();
  std::iter_swap(inside.begin(),
                 llvm::max_element(inside, [](Factor a, Factor b) {
                   return getDims(a.value).size() < getDims(b.value).size();
                 }));

  for (Factor factor : inside) {
    Side *side = &sides[1];
    if (sides[0].factors.empty() ||
        (sides[0].covers(factor.value) &&
         !(sides[1].covers(factor.value) && getNarrowTensor(sides[0]))))
      side = sides.data();
    side->factors.push_back(factor);
    SmallVector<Value> values(mask.getAlong());
    for (Factor member : side->factors)
      values.push_back(member.value);
    side->dims = builder.unite(values);
  }
  size_t all = getDims(mask).size();
  return success(!sides[1].factors.empty() && sides[0].dims.size() < all &&
                 sides[1].dims.size() < all);
}

/// Whether a side loses nothing in tf32, or a cast permits that.
static bool fitsTFloat32(const Side &side) {
  MappedOp mapped = getMappedOp(side.factors.front().value);
  if (side.factors.size() > 1 || side.factors.front().isDivisor ||
      !mapped.is<ConvertOp>())
    return false;
  Type type = getElementTypeOrSelf(mapped.operands.front());
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 32;
}

/// What a cast to tf32 was applied to; null if `value` is no such cast.
static Value skipTFloat32(Value value) {
  MappedOp widened = getMappedOp(value);
  if (!widened.is<ConvertOp>() ||
      !getElementTypeOrSelf(widened.operands[0]).isTF32())
    return {};
  MappedOp cast = getMappedOp(widened.operands[0]);
  return cast.is<ConvertOp>() && getElementTypeOrSelf(cast.operands[0]).isF32()
             ? cast.operands[0]
             : Value();
}

LogicalResult ContractionFormer::chooseBytes() {
  std::optional<ByteProduct> product = ByteProduct::match(mask);
  if (!product || llvm::any_of(product->scales, [&](Factor scale) {
        return isSummed(scale.value);
      }))
    return failure();
  for (auto [side, tensor] :
       llvm::zip(sides, std::array{product->lhs, product->rhs}))
    side = {{{tensor}}, Dims(getDims(tensor)), tensor};
  outside = product->scales;
  return success();
}

LogicalResult ContractionFormer::chooseFloats() {
  SmallVector<Factor> factors;
  collectFactors(mask.getValue(), mask.getAlong(), factors);
  if (!mask.getFill().getType().isF32() || failed(partition(factors)))
    return failure();
  Value lhs = getNarrowTensor(sides[0]), rhs = getNarrowTensor(sides[1]);
  if (lhs && rhs ? getElementTypeOrSelf(lhs) == getElementTypeOrSelf(rhs)
                 : mayRound(sides[1], lhs) || mayRound(sides[0], rhs)) {
    sides[0].narrow = lhs;
    sides[1].narrow = rhs;
    return success();
  }
  bool bothFit = llvm::all_of(sides, fitsTFloat32);
  for (Side &side : sides) {
    if (Value uncast = skipTFloat32(side.factors.front().value)) {
      side.factors.front().value = uncast;
      mayUseTFloat32 = bothFit;
    }
  }
  return success();
}

/// Whether `condition` only ends a subscript where a read gives zeros anyway.
static bool isImplied(Value condition, Value value) {
  auto read = value.getDefiningOp<ReadOp>();
  MappedOp mapped = getMappedOp(condition);
  if (!read || !mapped.is<arith::CmpIOp>() ||
      cast<arith::CmpIOp>(mapped.op).getPredicate() !=
          arith::CmpIPredicate::slt)
    return false;
  for (auto [subscript, extent] :
       llvm::zip(read.getSubscripts(), read.getSource().getType().getShape()))
    if (subscript == mapped.operands[0] && extent >= 0 &&
        getConstantIntValue(mapped.operands[1]) == extent)
      return true;
  return false;
}

/// Whether a read gives zeros past the end of an iota's dimension.
static bool isZeroPadded(Value value, Value iota) {
  auto read = value.getDefiningOp<ReadOp>();
  if (!read)
    return false;
  int64_t size = cast<ShapedType>(iota.getType()).getDimSize(0);
  for (auto [subscript, extent] :
       llvm::zip(read.getSubscripts(), read.getSource().getType().getShape()))
    if (subscript == iota && extent == size && !ShapedType::isDynamic(size))
      return true;
  return false;
}

/// The mask of the scores, if a side is just the exponential of centred scores,
/// and so already zero wherever that mask excludes them.
static MaskOp getScoresMask(const Side &side) {
  MappedOp power = getMappedOp(side.factors.front().value);
  if (side.factors.size() > 1 || !power.is<math::ExpOp>())
    return {};
  Value exponent = power.operands.front();
  if (MappedOp scaled = getMappedOp(exponent); scaled.is<arith::MulFOp>())
    exponent = scaled.operands.front();
  auto centre = exponent.getDefiningOp<CentreOp>();
  return centre ? centre.getScores().getDefiningOp<MaskOp>() : nullptr;
}

/// Whether another condition rules out whole outputs along a dimension that
/// `condition` has and the side lacks, so that fewer outputs use the side.
bool ContractionFormer::isNarrowed(Value condition, const Side &side) {
  return llvm::any_of(mask.getConditions(), [&](Value other) {
    return !isSummed(other) &&
           llvm::any_of(getDims(other), [&](StringAttr dim) {
             return hasDim(condition, dim) &&
                    !llvm::is_contained(side.dims, dim);
           });
  });
}

/// Both sides are masked, since zero times a stray NaN is NaN. A side that
/// lacks a condition's dimension is masked where no output at all uses it.
Value ContractionFormer::buildOperand(const Side &side) {
  Value value = side.narrow;
  if (!value)
    value = multiply(builder, side.factors, builder.getF32Type());
  MaskOp scores = getScoresMask(side);
  SmallVector<Value> conditions;
  for (Value condition : mask.getConditions()) {
    if (!isSummed(condition) || isImplied(condition, value) ||
        (scores && llvm::is_contained(scores.getConditions(), condition)))
      continue;
    if (!side.covers(condition) && !isNarrowed(condition, side) &&
        succeeded(projectCondition(builder, condition, side.dims, conditions)))
      continue;
    // The side takes on the condition's dimensions, as a batch.
    conditions.push_back(condition);
    SmallVector<Value> all = conditions;
    all.push_back(value);
    if (builder.unite(all).size() == getDims(mask).size())
      return getElementTypeOrSelf(value).isUnsignedInteger()
                 ? Value()
                 : clearUnused(builder, value, side.dims, mask);
  }
  auto along = llvm::filter_to_vector(mask.getAlong(), [&](Value iota) {
    return !scores && !isZeroPadded(value, iota);
  });
  if (getElementTypeOrSelf(value).isUnsignedInteger())
    value = builder.convert(value, builder.getI16Type());
  if (conditions.empty() && along.empty())
    return value;
  return builder.mask(value, conditions, along,
                      builder.getConstant(getElementTypeOrSelf(value), 0));
}

static bool writesOnlyHalves(KernelOp kernel) {
  return llvm::all_of(kernel.getOps<WriteOp>(), [](WriteOp write) {
    return isa<Float16Type, BFloat16Type>(
        getElementTypeOrSelf(write.getValue()));
  });
}

void ContractionFormer::rewrite() {
  if (failed(chooseBytes()) && failed(chooseFloats()))
    return;
  for (Value condition : mask.getConditions())
    if (isSummed(condition) && !sides[0].covers(condition) &&
        !sides[1].covers(condition))
      return refuse("the product's filter depends on indices of both operands");

  builder.setInsertionPoint(sum);
  builder.setLoc(sum->getLoc());
  Value lhs = buildOperand(sides[0]), rhs = buildOperand(sides[1]);
  if (!lhs || !rhs)
    return refuse("the product's filter does not show which elements of an "
                  "operand no output uses, and those may be NaN");
  linalg::ContractOp contract = builder.contract(lhs, rhs, mask.getAlong());
  if (mayUseTFloat32)
    contract->setAttr(kTFloat32AttrName,
                      builder.getBoolAttr(
                          writesOnlyHalves(sum->getParentOfType<KernelOp>())));
  Value result = applyScales(builder, contract.getResult(0), outside,
                             mask.getFill().getType());
  // With no terms the sum is 0, even if a factor outside it is infinite.
  SmallVector<Value> needed = llvm::filter_to_vector(
      mask.getConditions(), [&](Value each) { return !isSummed(each); });
  bool mayBeEmpty =
      !mask.getConditions().empty() ||
      llvm::any_of(mask.getAlong(), [](Value iota) {
        return cast<ShapedType>(iota.getType()).getDimSize(0) <= 0;
      });
  if (!outside.empty() && mayBeEmpty)
    needed = {
        buildHoldsSomewhere(builder, mask.getConditions(), mask.getAlong())};
  for (Value condition : needed)
    result =
        builder.apply<arith::SelectOp>({condition, result, mask.getFill()});
  sum->getResult(0).replaceAllUsesWith(result);
  sum->erase();
}

namespace {
struct FormContractions
    : mlir::kgen::impl::FormContractionsPassBase<FormContractions> {
  void runOnOperation() override {
    KernelBuilder builder(getOperation());
    for (linalg::GenericOp sum :
         llvm::make_early_inc_range(getOperation().getOps<linalg::GenericOp>()))
      if (MaskOp mask = getSummedTerms(sum))
        ContractionFormer(builder, sum, mask).rewrite();
  }
};
} // namespace
