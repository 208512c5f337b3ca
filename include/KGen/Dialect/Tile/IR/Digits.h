// How one dimension of a tile is spread over threads and their registers.
//
// A position is a number in a mixed radix, major digit first. Each digit counts
// either a thread's registers or threads. The columns of a wgmma accumulator,
// [reg N/8, thread 4 by 1, reg 2], go:
//
//   position   0  1  2  3  4  5  6  7  8  9 10 ...
//   thread     0  0  1  1  2  2  3  3  0  0  1
//   register   0  1  0  1  0  1  0  1  2  3  2

#ifndef KGEN_DIALECT_TILE_IR_DIGITS_H
#define KGEN_DIALECT_TILE_IR_DIGITS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include <cstdint>

namespace mlir::kgen::tile {

constexpr int64_t kWarpSize = 32;
constexpr int64_t kWarpgroupSize = 128;

struct Digit {
  int64_t size;
  /// Thread t holds digit `t / stride % size`. Zero for a register digit.
  int64_t stride;

  static Digit registers(int64_t size) { return {size, 0}; }
  static Digit threads(int64_t size, int64_t stride) { return {size, stride}; }
  bool isRegister() const { return stride == 0; }
  bool operator==(const Digit &) const = default;
};

inline llvm::hash_code hash_value(Digit digit) { // NOLINT: found by name
  return llvm::hash_combine(digit.size, digit.stride);
}

/// The length of the dimension.
int64_t countPositions(llvm::ArrayRef<Digit> digits);

/// How many of its positions each thread holds.
int64_t countRegisters(llvm::ArrayRef<Digit> digits);

/// How many consecutive positions a thread holds in consecutive registers.
int64_t countConsecutive(llvm::ArrayRef<Digit> digits);

/// The position that a thread holds in a register. It is the sum of a part for
/// the thread, in register 0, and a part for the register, in thread 0.
int64_t getPosition(llvm::ArrayRef<Digit> digits, int64_t thread, int64_t reg);

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_IR_DIGITS_H
