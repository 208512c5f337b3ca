// Where each bit of a thread's scalars comes from. Shifts, masks, divisions by
// powers of two and choices on an index's low bits all just move bits, so any
// way of unpacking a field comes to the same answer.

#ifndef KGEN_CONVERSION_TILETONVVM_BITORIGINS_H
#define KGEN_CONVERSION_TILETONVVM_BITORIGINS_H

#include "mlir/IR/Value.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"
#include <map>

namespace mlir::kgen::tile {

/// A bit of `source`, which may be a vector; 0 if that is null.
struct Bit {
  Value source = {};
  unsigned position = 0;
  bool isFlipped = false;

  bool operator==(const Bit &) const = default;
};

/// The lowest comes first.
using Bits = SmallVector<Bit, 0>;

class BitOrigins {
public:
  const Bits &getBits(Value scalar) { return get(scalar).bits; }
  const ConstantIntRanges &getRange(Value integer) {
    return get(integer).range;
  }

private:
  struct Facts {
    Bits bits;
    ConstantIntRanges range;
  };

  const Facts &get(Value scalar);
  std::optional<APInt> getConstant(Value scalar);
  std::optional<APInt> fold(Operation *op);
  unsigned countLowZeros(Value scalar);
  Bits trace(Value scalar);
  Bits traceByConstant(Operation *op, const APInt &constant);
  ConstantIntRanges bound(Value scalar, const Bits &bits);

  /// Its entries stay where they are while others are added.
  std::map<void *, Facts> known;
};

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETONVVM_BITORIGINS_H
