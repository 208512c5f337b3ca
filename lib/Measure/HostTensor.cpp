#include "KGen/Measure/HostTensor.h"

#include "KGen/Runtime/Error.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Parallel.h"

using namespace llvm;

namespace kgen {

Expected<HostTensor> HostTensor::allocate(StringRef name, ElementType type,
                                          Shape shape) {
  Expected<int64_t> size = getByteSize(type, shape);
  if (!size)
    return size.takeError();
  HostTensor tensor;
  tensor.storage = WritableMemoryBuffer::getNewUninitMemBuffer(*size);
  if (!tensor.storage)
    return badInput(formatv("the host has no memory for the {0} bytes of '{1}'",
                            *size, name));
  tensor.name = name;
  tensor.type = type;
  tensor.shape = std::move(shape);
  tensor.bytes = StringRef(tensor.getData(), *size);
  return tensor;
}

std::vector<TensorView> getViews(ArrayRef<HostTensor> tensors) {
  return {tensors.begin(), tensors.end()};
}

int64_t countElements(const TensorView &tensor) {
  return static_cast<int64_t>(tensor.bytes.size()) / getByteSize(tensor.type);
}

Shape getIndices(ArrayRef<int64_t> shape, int64_t position) {
  Shape indices(shape.size());
  for (size_t dim = shape.size(); dim-- > 0; position /= shape[dim])
    indices[dim] = position % shape[dim];
  return indices;
}

std::string nameElement(StringRef tensor, ArrayRef<int64_t> indices) {
  if (indices.empty())
    return tensor.str();
  return formatv("{0}[{1}]", tensor,
                 make_range(indices.begin(), indices.end()));
}

void forEachChunk(int64_t count, function_ref<void(int64_t, int64_t)> visit) {
  constexpr int64_t chunk = 1 << 16;
  if (count <= chunk)
    return visit(0, count);
  parallelFor(0, divideCeil(count, chunk), [&](size_t number) {
    int64_t begin = static_cast<int64_t>(number) * chunk;
    visit(begin, std::min(count, begin + chunk));
  });
}

} // namespace kgen
