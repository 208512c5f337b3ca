#include "KGen/Dialect/KGen/Utils/LinearForm.h"

#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::kgen;
using arith::CmpIPredicate;

// Bounds on what is expanded, so that nothing here overflows or takes long.
constexpr int kMaxVisits = 64;

constexpr unsigned kMaxConstantBits = 40;

static std::optional<int64_t> getConstant(Value value) {
  APInt constant;
  if (matchPattern(value, m_ConstantInt(&constant)) &&
      constant.getSignificantBits() <= kMaxConstantBits)
    return constant.getSExtValue();
  return std::nullopt;
}

void LinearForm::add(Value value, int64_t coefficient, SkipFn skip) {
  value = skip ? skip(value) : value;
  if (std::optional<int64_t> number = getConstant(value)) {
    // It wraps, as the arithmetic that it stands for does.
    constant = static_cast<int64_t>(
        constant + static_cast<uint64_t>(coefficient) * *number);
    return;
  }
  MappedOp mapped = ++visits < kMaxVisits ? getMappedOp(value) : MappedOp();
  if (mapped.is<arith::AddIOp, arith::SubIOp>()) {
    add(mapped.operands[0], coefficient, skip);
    return add(mapped.operands[1],
               mapped.is<arith::AddIOp>() ? coefficient : -coefficient, skip);
  }
  if (mapped.is<arith::MulIOp>())
    for (int side : {0, 1})
      if (std::optional<int64_t> factor = getConstant(mapped.operands[side]);
          factor &&
          std::abs(*factor) <=
              maxCoefficient / std::max<int64_t>(std::abs(coefficient), 1))
        return add(mapped.operands[1 - side], coefficient * *factor, skip);
  if ((terms[value] += coefficient) == 0)
    terms.erase(value);
}

std::optional<LinearForm> LinearForm::match(Value condition, SkipFn skip) {
  MappedOp mapped = getMappedOp(skip ? skip(condition) : condition);
  if (!mapped.is<arith::CmpIOp>() ||
      !getElementTypeOrSelf(mapped.operands[0]).isInteger(64))
    return std::nullopt;
  CmpIPredicate predicate = cast<arith::CmpIOp>(mapped.op).getPredicate();
  auto is = [&](CmpIPredicate a, CmpIPredicate b) {
    return predicate == a || predicate == b;
  };
  bool isLess = is(CmpIPredicate::slt, CmpIPredicate::sle);
  if (!isLess && !is(CmpIPredicate::sgt, CmpIPredicate::sge))
    return std::nullopt;

  LinearForm form;
  form.constant = is(CmpIPredicate::slt, CmpIPredicate::sgt) ? -1 : 0;
  form.add(mapped.operands[0], isLess ? -1 : 1, skip);
  form.add(mapped.operands[1], isLess ? 1 : -1, skip);
  return form;
}
