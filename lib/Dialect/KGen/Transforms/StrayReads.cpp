#include "StrayReads.h"

#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::kgen;

namespace {

/// A constant plus a multiple of each index. Unlike an interval it knows that
/// `i - i` is 0, so its extremes are reached.
struct AffineForm {
  int64_t constant = 0;
  llvm::SmallDenseMap<Value, int64_t, 2> factors{0};
};

class StrayReadFinder {
public:
  explicit StrayReadFinder(const SizeTable &sizes) : sizes(sizes) {}

  WalkResult visit(Operation *op);

private:
  std::optional<AffineForm> getForm(Value value) const;
  std::optional<AffineForm> combineOperands(Operation *op) const;
  WalkResult enter(Block *body, ValueRange ranges);
  void check(Operation *read, Value tensor, ValueRange subscripts) const;

  const SizeTable &sizes;
  DenseMap<Value, AffineForm> forms;
  DenseMap<Value, int64_t> lastPositions;
};

} // namespace

/// Adds `a * b` to `sum`, and says whether that fits.
static bool addProduct(int64_t &sum, int64_t a, int64_t b) {
  int64_t product;
  return !llvm::MulOverflow(a, b, product) &&
         !llvm::AddOverflow(sum, product, sum);
}

static std::optional<AffineForm>
addScaled(AffineForm sum, const AffineForm &term, int64_t scale) {
  bool fits = addProduct(sum.constant, term.constant, scale);
  for (auto [index, factor] : term.factors)
    fits &= addProduct(sum.factors[index], factor, scale);
  return fits ? std::optional(sum) : std::nullopt;
}

std::optional<AffineForm> StrayReadFinder::getForm(Value value) const {
  if (std::optional<int64_t> constant = sizes.lookup(value))
    return AffineForm{*constant};
  auto form = forms.find(value);
  return form == forms.end() ? std::nullopt : std::optional(form->second);
}

std::optional<AffineForm>
StrayReadFinder::combineOperands(Operation *op) const {
  std::optional<AffineForm> lhs = getForm(op->getOperand(0));
  std::optional<AffineForm> rhs = getForm(op->getOperand(1));
  if (!lhs || !rhs)
    return std::nullopt;
  if (!isa<arith::MulIOp>(op))
    return addScaled(*lhs, *rhs, isa<arith::AddIOp>(op) ? 1 : -1);
  if (lhs->factors.empty())
    std::swap(lhs, rhs);
  return rhs->factors.empty() ? addScaled({}, *lhs, rhs->constant)
                              : std::nullopt;
}

WalkResult StrayReadFinder::enter(Block *body, ValueRange ranges) {
  for (auto [index, range] : llvm::zip_equal(body->getArguments(), ranges)) {
    int64_t count = *sizes.lookup(range);
    if (count == 0)
      return WalkResult::skip();
    forms[index].factors[index] = 1;
    lastPositions[index] = count - 1;
  }
  return WalkResult::advance();
}

void StrayReadFinder::check(Operation *read, Value tensor,
                            ValueRange subscripts) const {
  for (auto [dimension, subscript, size] :
       llvm::enumerate(subscripts, getTensorSizes(tensor))) {
    std::optional<AffineForm> form = getForm(subscript);
    if (!form)
      continue;
    int64_t low = form->constant, high = low, extent = *sizes.lookup(size);
    bool fits = true;
    for (auto [index, factor] : form->factors)
      fits &=
          addProduct(factor < 0 ? low : high, factor, lastPositions.at(index));
    if (!fits || (low >= 0 && high < extent))
      continue;
    auto scatter = tensor.getDefiningOp<ScatterOp>();
    auto name = (scatter ? scatter.getSource() : tensor)
                    .getDefiningOp()
                    ->getAttrOfType<StringAttr>("name");
    emitWarning(read->getLoc())
        << "this read reaches " << (low < 0 ? low : high) << " in dimension "
        << dimension << " of '" << (name ? name.strref() : "")
        << "', whose size is " << extent
        << ", and gives 0 there; write 'pad(..., 0)' if that is meant";
    return;
  }
}

WalkResult StrayReadFinder::visit(Operation *op) {
  if (auto statement = dyn_cast<StatementOp>(op))
    return enter(statement.getBody(), statement.getSizes());
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return enter(reduce.getBody(), reduce.getSizes());
  if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    if (std::optional<AffineForm> form = combineOperands(op))
      forms[op->getResult(0)] = *form;
  if (auto load = dyn_cast<LoadOp>(op); load && !load.getGuarded())
    check(load, load.getSource(), load.getSubscripts());
  if (auto read = dyn_cast<EarlierOp>(op); read && !read.getGuarded())
    check(read, read->getParentOfType<StatementOp>(), read.getSubscripts());
  return WalkResult::advance();
}

void mlir::kgen::warnOfStrayReads(OperatorOp op, const SizeTable &sizes) {
  StrayReadFinder finder(sizes);
  op.walk<WalkOrder::PreOrder>(
      [&](Operation *nested) { return finder.visit(nested); });
}
