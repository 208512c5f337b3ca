// Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers:
// as easy as 1, 2, 3" (2011).

#include "KGen/Conversion/Philox.h"

#include "Number.h"

#include <array>

using namespace mlir;
using namespace mlir::kgen;

constexpr int kRounds = 10;
constexpr std::array<int64_t, 2> kMultipliers{0xD2511F53, 0xCD9E8D57};
constexpr std::array<int64_t, 2> kKeySteps{0x9E3779B9, 0xBB67AE85};

/// The low and the high word.
static std::array<Number, 2> split(Number wide) {
  Type i32 = wide.getBuilder().getI32Type();
  return {wide.cast<arith::TruncIOp>(i32),
          wide.apply<arith::ShRUIOp>(32).cast<arith::TruncIOp>(i32)};
}

static std::array<Number, 2> multiply(Number word, int64_t factor) {
  return split(word.cast<arith::ExtUIOp>(word.getBuilder().getI64Type()) *
               factor);
}

Value mlir::kgen::buildUniform(ImplicitLocOpBuilder &builder, Value seed,
                               Value counter, Type element) {
  Number number(builder, counter);
  std::array<Number, 2> key = split(Number(builder, seed));
  // Four neighbours share all the rounds, wherever LLVM can tell that they are.
  auto [low, high] = split(number.apply<arith::ShRUIOp>(2));
  std::array<Number, 4> words{low, high, low.like(0), low.like(0)};
  for (int round = 0; round < kRounds; ++round) {
    auto [low0, high0] = multiply(words[0], kMultipliers[0]);
    auto [low1, high1] = multiply(words[2], kMultipliers[1]);
    words = {high1 ^ words[1] ^ (key[0] + round * kKeySteps[0]), low1,
             high0 ^ words[3] ^ (key[1] + round * kKeySteps[1]), low0};
  }
  Number word = words[0];
  for (int64_t other : {1, 2, 3})
    word = (number & 3).equals(other).select(words[other], word);
  return word.apply<arith::ShRUIOp>(8).cast<arith::SIToFPOp>(element) * 0x1p-24;
}
