// Any bytes are either refused, or give tensors that lie inside them.

#include "KGen/Runtime/Safetensors.h"

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  auto tensors = kgen::parseSafetensors({data, size});
  if (!tensors) {
    llvm::consumeError(tensors.takeError());
    return 0;
  }
  for (const kgen::TensorView &tensor : *tensors) {
    llvm::Expected<int64_t> bytes =
        kgen::getByteSize(tensor.type, tensor.shape);
    if (!bytes || *bytes != std::ssize(tensor.bytes) ||
        tensor.bytes.begin() < data || tensor.bytes.end() > data + size)
      llvm::report_fatal_error("a tensor's bytes do not match its shape");
  }
  return 0;
}
