#include "KGen/Runtime/Plan.h"

#include "KGen/Runtime/Error.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;

namespace kgen {

Expected<int64_t> getByteSize(ElementType type, ArrayRef<int64_t> shape) {
  // An empty tensor's other sizes count too, since they make its strides.
  int64_t bytes = getByteSize(type);
  for (int64_t size : shape) {
    if (size < 0)
      return badInput("the size " + Twine(size) + " is negative");
    if (MulOverflow(bytes, std::max<int64_t>(size, 1), bytes))
      return badInput("its size in bytes overflows 64 bits");
  }
  return is_contained(shape, 0) ? 0 : bytes;
}

Expected<Shape> TensorSpec::getShape(ArrayRef<int64_t> axes) const {
  Shape sizes;
  for (const Size &size : shape)
    if (Error error = size.evaluate(axes).moveInto(sizes.emplace_back()))
      return withContext("tensor '" + name + "'", std::move(error));
  if (Error error = kgen::getByteSize(type, sizes).takeError())
    return withContext("tensor '" + name + "'", std::move(error));
  return sizes;
}

Expected<int64_t> TensorSpec::getByteSize(ArrayRef<int64_t> axes) const {
  Expected<Shape> sizes = getShape(axes);
  if (!sizes)
    return sizes.takeError();
  return kgen::getByteSize(type, *sizes);
}

std::optional<unsigned> Signature::findInput(StringRef name) const {
  for (auto [index, input] : enumerate(inputs))
    if (input.name == name)
      return index;
  return std::nullopt;
}

const TensorSpec &Plan::getSpec(Operand operand) const {
  switch (operand.kind) {
  case Operand::Kind::Input:
    return signature.inputs[operand.index];
  case Operand::Kind::Output:
    return signature.outputs[operand.index];
  case Operand::Kind::Workspace:
    return workspace[operand.index];
  }
  llvm_unreachable("unknown kind of operand");
}

} // namespace kgen
