#include "KGen/Runtime/Size.h"

#include "KGen/Runtime/Error.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;

namespace kgen {

Size Size::axis(unsigned position) {
  Size size;
  size.postfix = {{Op::Axis, position}};
  return size;
}

Size Size::binary(Op op, const Size &lhs, const Size &rhs) {
  Size size = lhs;
  size.postfix.append(rhs.postfix);
  size.postfix.push_back({op, 0});
  return size;
}

std::optional<int64_t> Size::getConstant() const {
  if (postfix.back().op != Op::Constant)
    return std::nullopt;
  return postfix.back().value;
}

/// Gives nothing where the result is undefined.
static std::optional<int64_t> apply(Size::Op op, int64_t lhs, int64_t rhs) {
  switch (op) {
  case Size::Op::Add:
    return checkedAdd(lhs, rhs);
  case Size::Op::Sub:
    return checkedSub(lhs, rhs);
  case Size::Op::Mul:
    return checkedMul(lhs, rhs);
  case Size::Op::FloorDiv:
    if (rhs == 0 || divideSignedWouldOverflow(lhs, rhs))
      return std::nullopt;
    return divideFloorSigned(lhs, rhs);
  case Size::Op::Mod: {
    if (rhs == 0)
      return std::nullopt;
    int64_t rest = rhs == -1 ? 0 : lhs % rhs;
    return rest != 0 && (rest < 0) != (rhs < 0) ? rest + rhs : rest;
  }
  case Size::Op::Min:
    return std::min(lhs, rhs);
  case Size::Op::Max:
    return std::max(lhs, rhs);
  case Size::Op::Constant:
  case Size::Op::Axis:
    break;
  }
  llvm_unreachable("not a binary operation");
}

Expected<int64_t> Size::evaluate(ArrayRef<int64_t> axes) const {
  SmallVector<int64_t> stack;
  for (auto [op, value] : postfix) {
    if (op == Op::Constant || op == Op::Axis) {
      stack.push_back(op == Op::Axis ? axes[value] : value);
      continue;
    }
    int64_t rhs = stack.pop_back_val();
    std::optional<int64_t> result = apply(op, stack.back(), rhs);
    if (!result)
      return badInput(rhs == 0 ? "a size divides by zero"
                               : "a size overflows 64 bits");
    stack.back() = *result;
  }
  return stack.back();
}

} // namespace kgen
