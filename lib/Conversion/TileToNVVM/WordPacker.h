// Tensor cores take their operands two 16-bit floats to a word. This computes
// the two together where it can, from the scalar code for each, which then
// dies.

#ifndef KGEN_CONVERSION_TILETONVVM_WORDPACKER_H
#define KGEN_CONVERSION_TILETONVVM_WORDPACKER_H

#include "PairConverter.h"

namespace mlir::kgen::tile {

class WordPacker {
public:
  WordPacker(Thread &thread, FloatType type)
      : thread(thread), builder(thread.builder), type(type),
        pairType(VectorType::get(2, type)), converter(thread, type) {}

  /// The i32 that holds two scalars of the packer's type.
  Value pack(Value low, Value high);

private:
  std::optional<Pair> getConverted(Pair wide);
  Value getExact(Pair wide);
  Value getFactor(Pair wide);
  Value getRounded(Pair wide);
  Pair avoidConversions(Pair wide);
  Value compute(Pair narrow);

  Thread &thread;
  ImplicitLocOpBuilder &builder;
  FloatType type;
  VectorType pairType;
  PairConverter converter;
  DenseMap<std::pair<Value, Value>, Value> exact;
  DenseMap<std::pair<Value, Value>, std::pair<Value, Value>> rebuilt;
};

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETONVVM_WORDPACKER_H
