// The safetensors file format: an 8-byte length, a JSON header, and raw values.

#ifndef KGEN_RUNTIME_SAFETENSORS_H
#define KGEN_RUNTIME_SAFETENSORS_H

#include "KGen/Runtime/Plan.h"
#include "llvm/Support/MemoryBuffer.h"

namespace kgen {

/// A dense row-major tensor in host memory that someone else owns.
struct TensorView {
  std::string name;
  ElementType type;
  Shape shape;
  /// Need not be aligned.
  llvm::StringRef bytes;
};

/// Checks all of a file's `contents`, and returns views into them in the order
/// of their values.
llvm::Expected<std::vector<TensorView>>
parseSafetensors(llvm::StringRef contents);

/// A checked file, mapped into memory.
class SafetensorsFile {
public:
  static llvm::Expected<SafetensorsFile> open(llvm::StringRef path);

  llvm::ArrayRef<TensorView> getTensors() const { return tensors; }

  /// Null if the file has no such tensor.
  const TensorView *find(llvm::StringRef name) const;

private:
  std::unique_ptr<llvm::MemoryBuffer> contents;
  std::vector<TensorView> tensors;
};

/// Replaces the file at `path` whole or not at all.
llvm::Error writeSafetensors(llvm::StringRef path,
                             llvm::ArrayRef<TensorView> tensors);

} // namespace kgen

#endif // KGEN_RUNTIME_SAFETENSORS_H
