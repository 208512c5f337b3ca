// The digits of a merged index do not step evenly. But where all the threads
// that share a register's positions have one quotient, they still lie constants
// apart, which LLVM does not find out.

#ifndef KGEN_CONVERSION_TILETONVVM_REGISTERDISTANCE_H
#define KGEN_CONVERSION_TILETONVVM_REGISTERDISTANCE_H

#include "Thread.h"

namespace mlir::kgen::tile {

/// Looks through broadcasts, and changes of an integer's width.
Value skipCopies(Value value);

/// By how much an integer tile is greater in the register `index` than in the
/// first, if that is small and the same in every thread.
std::optional<int64_t> findDistance(Value tile, const RegisterIndex &index);

/// The same for the elements that some subscripts name, counted in memory.
std::optional<int64_t> findOffset(ValueRange subscripts, MemRefType memory,
                                  const RegisterIndex &index);

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETONVVM_REGISTERDISTANCE_H
