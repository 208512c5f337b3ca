// The types that a tensor can hold, and their values on the host.

#ifndef KGEN_RUNTIME_ELEMENTTYPE_H
#define KGEN_RUNTIME_ELEMENTTYPE_H

#include "llvm/ADT/StringRef.h"
#include <cstdint>
#include <optional>

namespace kgen {

enum class ElementType : uint8_t {
  Float64,
  Float32,
  Float16,
  BFloat16,
  Float8E4M3FN,
  Float8E5M2,
  Int64,
  Int32,
  Int16,
  Int8,
  UInt8,
  Bool,
};

/// The name in definitions and in PyTorch, such as "bfloat16".
llvm::StringRef getName(ElementType type);

/// The inverse of `getName`. It knows no other spellings.
std::optional<ElementType> getElementTypeNamed(llvm::StringRef name);

/// The size in memory, where a bool takes a byte.
int64_t getByteSize(ElementType type);

inline bool isFloat(ElementType type) { return type < ElementType::Int64; }

/// Reads element `index` of `data`, which need not be aligned.
double loadDouble(ElementType type, const void *data, int64_t index = 0);

/// Like `loadDouble`, but exact for every integer. `type` is no float.
int64_t loadInteger(ElementType type, const void *data, int64_t index = 0);

/// Writes element `index` as the language's casts do: floats round to nearest
/// even, float8 saturates, and an integer truncates and saturates, NaN giving
/// 0.
void storeDouble(ElementType type, double value, void *data, int64_t index = 0);

/// Like `storeDouble`, but a narrower integer wraps.
void storeInteger(ElementType type, int64_t value, void *data,
                  int64_t index = 0);

} // namespace kgen

#endif // KGEN_RUNTIME_ELEMENTTYPE_H
