#include "PixelWalks.h"

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "KGen/Dialect/KGen/Utils/LinearForm.h"
#include "KGen/Dialect/Tile/Analysis/Ranges.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

namespace {

/// The subscript `step * (number / weight % radix) + offset`.
struct DigitSubscript {
  /// Null if the subscript is a scalar.
  Value number;
  int64_t step = 1, weight = 1;
  /// 0 if the digit never wraps.
  int64_t radix = 0;
  /// The bounds of the offset.
  int64_t lowest = 0, highest = 0;
};

class WalkMatcher {
public:
  WalkMatcher(LoadOp load, StringAttr lines, ProgressionAnalysis &analysis)
      : load(load), lines(lines), analysis(analysis),
        ranges(load->getParentOfType<KernelOp>()) {}

  std::pair<PixelWalkAttr, Value> match();

private:
  std::optional<DigitSubscript> parse(Value subscript);
  LogicalResult parseDigit(Value term, DigitSubscript &digit);
  LogicalResult continueWith(const DigitSubscript &digit);

  LoadOp load;
  StringAttr lines;
  ProgressionAnalysis &analysis;
  RangeAnalysis ranges;
  /// The pixels' numbers, and the weight of their next digit.
  Value numbers;
  int64_t weight = 1;
};

} // namespace

/// Takes `Op` by a constant off `value`, and gives that constant, or 0.
template <typename Op>
static int64_t peel(Value &value) {
  auto op = value.getDefiningOp<Op>();
  APInt constant;
  if (!op ||
      !matchPattern(skipBroadcasts(op.getRhs()), m_ConstantInt(&constant)) ||
      !constant.isIntN(31))
    return 0;
  value = op.getLhs();
  return constant.getSExtValue();
}

LogicalResult WalkMatcher::parseDigit(Value term, DigitSubscript &digit) {
  digit.radix = peel<arith::RemUIOp>(term);
  digit.weight = std::max<int64_t>(peel<arith::DivUIOp>(term), 1);
  digit.number = term;
  if (ranges.getBounds(term).second / digit.weight < digit.radix)
    digit.radix = 0;
  std::optional<Progression> run =
      analysis.get(term, lines, getTileSize(term.getType(), lines));
  return success(getTileDims(term.getType()).size() == 1 && run &&
                 run->step == 1 && ranges.isWithin(term, 0, 1 << 30));
}

std::optional<DigitSubscript> WalkMatcher::parse(Value subscript) {
  LinearForm form;
  form.add(subscript, 1, skipBroadcasts);
  DigitSubscript digit{.lowest = form.constant, .highest = form.constant};
  for (auto [term, coefficient] : form.terms) {
    if (isa<ShapedType>(term.getType())) {
      digit.step = coefficient;
      if (digit.number || failed(parseDigit(term, digit)))
        return std::nullopt;
      continue;
    }
    auto [least, most] = ranges.getBounds(term);
    least =
        coefficient * std::clamp(least, -LinearForm::kFar, LinearForm::kFar);
    most = coefficient * std::clamp(most, -LinearForm::kFar, LinearForm::kFar);
    digit.lowest += std::min(least, most);
    digit.highest += std::max(least, most);
  }
  return digit;
}

/// Checks that a subscript has the numbers' next digit, if it has any.
LogicalResult WalkMatcher::continueWith(const DigitSubscript &digit) {
  if (!digit.number)
    return success();
  if (!numbers)
    numbers = digit.number;
  return success(digit.number == numbers && digit.weight == weight);
}

std::pair<PixelWalkAttr, Value> WalkMatcher::match() {
  // The limits of cuTensorMapEncodeIm2col.
  constexpr int64_t kMaxRank = 3, kMaxStep = 8, kCornerBits = 16;
  ArrayRef<int64_t> image = load.getMemory().getType().getShape().drop_back();
  image = image.drop_front(!image.empty());
  if (image.empty() || image.size() > kMaxRank ||
      ShapedType::isDynamicShape(image))
    return {};
  unsigned bits = kCornerBits / image.size();

  SmallVector<int64_t> counts(image.size(), 1), steps(counts), lowest(counts);
  for (size_t dim : llvm::reverse(llvm::seq(image.size()))) {
    std::optional<DigitSubscript> digit = parse(load.getSubscripts()[dim + 1]);
    if (!digit || failed(continueWith(*digit)))
      return {};
    // A digit that never wraps gets room for the tiles' padding too.
    if (digit->number)
      counts[dim] = digit->radix
                        ? digit->radix
                        : ranges.getBounds(numbers).second / weight + 1;
    steps[dim] = digit->step;
    lowest[dim] = digit->lowest;
    weight *= counts[dim];
    int64_t last = digit->lowest + (counts[dim] - 1) * digit->step;
    if (digit->step < 1 || digit->step > kMaxStep || weight > INT32_MAX ||
        !llvm::isIntN(bits, digit->lowest) ||
        !llvm::isIntN(bits, last - (image[dim] - 1)) ||
        !llvm::isUIntN(bits, digit->highest - digit->lowest))
      return {};
  }

  std::optional<DigitSubscript> first = parse(load.getSubscripts().front());
  if (!first || failed(continueWith(*first)) || !numbers ||
      (first->number ? first->step != 1 || first->radix != 0
                     : ranges.getBounds(numbers).second >= weight))
    return {};
  return {PixelWalkAttr::get(load.getContext(), counts, steps, lowest),
          numbers};
}

std::pair<PixelWalkAttr, Value>
tile::matchPixelWalk(LoadOp load, StringAttr lines,
                     ProgressionAnalysis &analysis) {
  return WalkMatcher(load, lines, analysis).match();
}
