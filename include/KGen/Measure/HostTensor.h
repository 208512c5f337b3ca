// Tensors in host memory, and loops over their elements on all cores.

#ifndef KGEN_MEASURE_HOSTTENSOR_H
#define KGEN_MEASURE_HOSTTENSOR_H

#include "KGen/Runtime/Safetensors.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace kgen {

/// A view that owns its bytes.
class HostTensor : public TensorView {
public:
  /// The contents are undefined. A size that does not fit is bad input.
  static llvm::Expected<HostTensor> allocate(llvm::StringRef name,
                                             ElementType type, Shape shape);

  char *getData() { return storage->getBufferStart(); }

private:
  std::unique_ptr<llvm::WritableMemoryBuffer> storage;
};

std::vector<TensorView> getViews(llvm::ArrayRef<HostTensor> tensors);

int64_t countElements(const TensorView &tensor);

/// The indices of the element at the row-major `position`.
Shape getIndices(llvm::ArrayRef<int64_t> shape, int64_t position);

/// Names an element, as in "y[3, 0]".
std::string nameElement(llvm::StringRef tensor,
                        llvm::ArrayRef<int64_t> indices);

/// Covers [0, `count`) with calls of `visit(begin, end)`, in parallel.
void forEachChunk(int64_t count,
                  llvm::function_ref<void(int64_t, int64_t)> visit);

} // namespace kgen

#endif // KGEN_MEASURE_HOSTTENSOR_H
