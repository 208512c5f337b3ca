#include "Halos.h"

#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/KGen/Utils/LinearForm.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// Whether `value` depends on a loop's index other than through `hidden`.
static bool variesBesides(Value value, scf::ForOp loop, Value hidden) {
  DenseSet<Value> varying{loop.getInductionVar()};
  for (Operation &op : loop.getOps())
    if (!llvm::is_contained(op.getResults(), hidden) &&
        (op.getNumRegions() > 0 ||
         llvm::any_of(op.getOperands(),
                      [&](Value each) { return varying.contains(each); })))
      varying.insert_range(op.getResults());
  return varying.contains(value);
}

void tile::tryAddHalo(StagedOperand &operand, MmaOp mma) {
  constexpr int64_t kLongestHalo = 64;
  SharedType type = operand.type;
  auto loop = dyn_cast<scf::ForOp>(mma->getParentOp());
  // The lines of a second panel would lie elsewhere.
  if (!loop || loop->hasAttr(kItemsAttrName) || !operand.box ||
      operand.rawFor || !operand.box->walk ||
      operand.value.getDefiningOp() != operand.load ||
      operand.load->getParentOp() != loop ||
      type.getInnerDim() != mma.getSummedDim() ||
      type.getInnerSize() != type.getPanelWidth() ||
      variesBesides(operand.value, loop, operand.box->pixels))
    return;
  LinearForm number;
  number.add(operand.box->pixels, 1, skipBroadcasts);
  int64_t slope = number.terms.lookup(loop.getInductionVar());
  int64_t last = getConstantIntValue(loop.getUpperBound()).value_or(0) - 1;
  if (slope == 0 || !isZeroInteger(loop.getLowerBound()) || last < 1 ||
      last > kLongestHalo / std::abs(slope) ||
      llvm::any_of(llvm::make_first_range(number.terms), [&](Value term) {
        return term != loop.getInductionVar() && variesBesides(term, loop, {});
      }))
    return;

  operand.halo = {loop.getInductionVar(), slope > 0 ? 0 : last, slope};
  operand.isMulticast = false;
  auto lines = static_cast<int64_t>(llvm::alignTo(
      type.getOuterSize() + last * std::abs(slope), SharedType::kSwizzleLines));
  operand.type = SharedType::get(type.getContext(), type.getOuterDim(), lines,
                                 type.getInnerDim(), type.getInnerSize(),
                                 type.getElementType());
}

Value tile::buildTap(ImplicitLocOpBuilder &builder,
                     const StagedOperand &operand, Value matrix) {
  SharedType type = operand.type;
  const Halo &halo = *operand.halo;
  return LinesOp::create(
      builder,
      SharedType::get(type.getContext(), type.getOuterDim(),
                      getTileSize(operand.value.getType(), type.getOuterDim()),
                      type.getInnerDim(), type.getInnerSize(),
                      type.getElementType()),
      matrix, (Integer(builder, halo.tap) - halo.firstTap) * halo.slope);
}
