// Sizes that may depend on the axes that stay open until run time.

#ifndef KGEN_RUNTIME_SIZE_H
#define KGEN_RUNTIME_SIZE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"
#include <cstdint>
#include <optional>

namespace kgen {

/// An integer expression of the dynamic axes; most are plain constants.
class Size {
public:
  /// `FloorDiv` and `Mod` round as Python's do.
  enum class Op : uint8_t {
    Constant,
    Axis,
    Add,
    Sub,
    Mul,
    FloorDiv,
    Mod,
    Min,
    Max,
  };

  Size(int64_t constant = 0) : postfix{{Op::Constant, constant}} {}

  /// The value of `Signature::dynamicAxes[position]`.
  static Size axis(unsigned position);
  static Size binary(Op op, const Size &lhs, const Size &rhs);

  /// Its value, if it is a plain constant.
  std::optional<int64_t> getConstant() const;

  /// Fails on overflow and on a zero divisor.
  llvm::Expected<int64_t> evaluate(llvm::ArrayRef<int64_t> axes) const;

  /// Lets a serialiser read or write its state.
  auto &getState() { return postfix; }
  const auto &getState() const { return postfix; }

private:
  struct Step {
    Op op;
    int64_t value;
  };
  llvm::SmallVector<Step, 1> postfix;
};

} // namespace kgen

#endif // KGEN_RUNTIME_SIZE_H
