// Recognises the sums that a matrix intrinsic could take.

#include "Product.h"

#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/Utils/Recurrence.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::accel;

constexpr double mostTerms = 0x1p59;

Factor::Factor(Value factor)
    : value(skipExactConversions(factor)), slice(value),
      read(StridedRead::match(value)) {}

/// The host gathers the factors whose borders give no boxes.
static void findBoxes(Product &product) {
  std::vector<Overhang> overhangs;
  for (const Factor &factor : product.factors)
    if (factor.read)
      llvm::append_range(overhangs, factor.read->overhangs);
  product.boxes = Box::split(product.sum, overhangs);
  if (!product.boxes.empty())
    return;
  product.boxes.emplace_back();
  for (Factor &factor : product.factors)
    if (factor.read && !factor.read->overhangs.empty())
      factor.read.reset();
}

std::optional<Product> Product::match(ReduceOp sum) {
  Operation *term = getYield(sum).getValue().getDefiningOp();
  auto condition = dyn_cast_if_present<arith::SelectOp>(term);
  if (condition)
    term = condition.getTrueValue().getDefiningOp();
  if (!llvm::is_contained({Combiner::Sum, Combiner::Mean}, sum.getCombiner()) ||
      !isa_and_present<arith::MulFOp, arith::MulIOp>(term))
    return std::nullopt;
  Product product{sum,
                  {Factor(term->getOperand(0)), Factor(term->getOperand(1))},
                  getIndicesAround(sum),
                  llvm::to_vector_of<Value>(sum.getBody()->getArguments())};
  auto &[first, second] = product.factors;
  auto isIn = [](const Factor &factor) {
    return [&](Value index) { return factor.slice.indices.contains(index); };
  };
  if (llvm::none_of(product.summed, isIn(first)) ||
      llvm::none_of(product.summed, isIn(second)))
    return std::nullopt;

  llvm::erase_if(product.free, [&](Value index) {
    return !isIn(first)(index) && !isIn(second)(index);
  });
  const auto *own = llvm::find_if(product.free, [&](Value index) {
    return isIn(first)(index) != isIn(second)(index);
  });
  if (own != product.free.end() && isIn(second)(*own))
    std::swap(first, second);

  product.isMasked = condition || getYield(sum).getFilter();
  findBoxes(product);

  // Summed indices that walk a tensor in order can become one.
  if (const auto &read = first.read ? first.read : second.read)
    std::ranges::sort(product.summed, {}, [&](Value index) {
      return std::pair(-read->strides.lookup(index),
                       cast<BlockArgument>(index).getArgNumber());
    });
  return product;
}

std::string Product::findObstacle() const {
  SmallVector<Value> indices = free;
  indices.append(summed);
  auto isCommon = [&](Value index) {
    return factors[0].slice.indices.contains(index) &&
           factors[1].slice.indices.contains(index);
  };
  if (llvm::all_of(free, isCommon))
    return "no element of either factor serves more than one result";
  if (llvm::any_of(indices,
                   [](Value index) { return isOpenSize(getIndexSize(index)); }))
    return "the length of a range depends on data";
  if (isRecurrent(sum))
    return "it needs earlier steps of its own recurrence";
  if (isMasked)
    return "a condition or a range leaves out some of its terms";
  if (llvm::any_of(indices, [](Value index) { return getRange(index) == 0; }))
    return "it is empty";
  if (llvm::product_of(llvm::map_range(indices, [](Value index) {
        return double(getRange(index));
      })) > mostTerms)
    return "it has too many terms to count in 64 bits";
  if (ReduceOp(sum).getCombiner() != Combiner::Sum)
    return "it is a mean, which accel-expose-products has not made a sum";
  for (const Factor &factor : factors)
    if (!factor.read && factor.slice.indices.size() == indices.size())
      return "a factor would have to be computed or gathered for every term";
  return "";
}
