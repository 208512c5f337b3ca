// The bytes that a tensor occupies in one run, which a view leaves gaps in.

#ifndef KGEN_RUNTIME_FOOTPRINT_H
#define KGEN_RUNTIME_FOOTPRINT_H

#include "KGen/Runtime/Device.h"

namespace kgen {

struct Footprint {
  /// Fails, naming the tensor, as `TensorSpec::getShape` does.
  static llvm::Expected<Footprint> get(const TensorSpec &spec, Address address,
                                       llvm::ArrayRef<int64_t> axes);

  /// From its lowest byte to its highest.
  Extent getExtent() const;

  /// Whether the two share a byte. Views may interleave, as the slices of a
  /// fused projection do. It says yes where telling would take long.
  bool overlaps(const Footprint &other) const;

  /// Of the element whose subscripts are all 0.
  Address address = 0;
  int64_t elementBytes = 0;
  Shape shape;
  /// In bytes.
  Shape strides;
};

} // namespace kgen

#endif // KGEN_RUNTIME_FOOTPRINT_H
