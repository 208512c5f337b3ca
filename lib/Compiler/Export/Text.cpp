#include "Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using ::kgen::ElementType;
using ::kgen::Size;

std::string mlir::kgen::fillIn(StringRef form, const Blanks &blanks) {
  std::string text;
  while (!form.empty()) {
    auto [before, rest] = form.split("${");
    text += before;
    auto [key, after] = rest.split('}');
    if (!key.empty())
      text += blanks.at(key);
    form = after;
  }
  return text;
}

std::string mlir::kgen::getCType(ElementType type) {
  if (type == ElementType::Float64 || type == ElementType::Float32)
    return type == ElementType::Float64 ? "double" : "float";
  bool isSigned =
      !isFloat(type) && type != ElementType::UInt8 && type != ElementType::Bool;
  return formatv("{0}int{1}_t", isSigned ? "" : "u", 8 * getByteSize(type));
}

std::string mlir::kgen::printSize(const Size &size, ArrayRef<std::string> axes,
                                  SizeSyntax syntax) {
  SmallVector<std::string> stack;
  for (auto [op, value] : size.getState()) {
    if (op == Size::Op::Axis) {
      stack.push_back(axes[value]);
    } else if (op == Size::Op::Constant) {
      stack.push_back(value == INT64_MIN ? "INT64_MIN" : itostr(value));
    } else {
      std::string rhs = stack.pop_back_val();
      stack.back() = syntax(op, stack.back(), rhs);
    }
  }
  return stack.back();
}

static std::string applyAsInDefinitions(Size::Op op, const std::string &lhs,
                                        const std::string &rhs) {
  if (op >= Size::Op::Min)
    return (op == Size::Op::Min ? "min(" : "max(") + lhs + ", " + rhs + ")";
  constexpr const char *kSymbols[] = {" + ", " - ", " * ", " // ", " % "};
  return "(" + lhs + kSymbols[int(op) - int(Size::Op::Add)] + rhs + ")";
}

std::string mlir::kgen::describeTensor(StringRef identifier,
                                       const ::kgen::TensorSpec &spec,
                                       ArrayRef<std::string> axes) {
  std::string type = getName(spec.type).str();
  auto sizes = map_range(spec.shape, [&](const Size &size) {
    return printSize(size, axes, applyAsInDefinitions);
  });
  if (!spec.isScalar)
    type += "[" + join(sizes, ", ") + "]";
  return formatv("     {0}: {1}\n", identifier, type);
}
