// The laws of digits, checked for every small layout of one dimension.

#include "KGen/Dialect/Tile/IR/Digits.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "gtest/gtest.h"

#include <vector>

using namespace mlir::kgen::tile;
using llvm::seq;
using Digits = std::vector<Digit>;

constexpr int64_t kThreads = 16;
constexpr size_t kMaxDigits = 4;

/// The bits of a thread's number that a digit looks at.
static int64_t getThreadBits(Digit digit) {
  return (digit.size - 1) * digit.stride;
}

static int64_t getThreadBits(const Digits &digits) {
  int64_t bits = 0;
  for (Digit digit : digits)
    bits |= getThreadBits(digit);
  return bits;
}

/// Every list of up to four digits, no two of which look at the same bits.
static std::vector<Digits> getAllLayouts() {
  Digits choices{Digit::registers(1), Digit::registers(2), Digit::registers(3)};
  for (int64_t stride = 1; stride < kThreads; stride *= 2)
    for (int64_t size = 2; size * stride <= kThreads; size *= 2)
      choices.push_back(Digit::threads(size, stride));

  std::vector<Digits> layouts(1);
  for (size_t next = 0; layouts[next].size() < kMaxDigits; ++next) {
    for (Digit digit : choices) {
      Digits longer = layouts[next];
      if (getThreadBits(longer) & getThreadBits(digit))
        continue;
      longer.push_back(digit);
      layouts.push_back(longer);
    }
  }
  return layouts;
}

template <typename Law>
static void checkEveryElement(Law law) {
  for (const Digits &digits : getAllLayouts())
    for (int64_t thread : seq(kThreads))
      for (int64_t reg : seq(countRegisters(digits)))
        ASSERT_TRUE(law(digits, thread, reg))
            << "thread " << thread << ", register " << reg << " of "
            << testing::PrintToString(digits);
}

TEST(Layout, EachPositionHasOneOwnerAmongTheDistinctThreads) {
  for (const Digits &digits : getAllLayouts()) {
    std::vector<int64_t> held;
    for (int64_t thread : seq(kThreads))
      if ((thread & ~getThreadBits(digits)) == 0)
        for (int64_t reg : seq(countRegisters(digits)))
          held.push_back(getPosition(digits, thread, reg));
    llvm::sort(held);
    ASSERT_TRUE(llvm::equal(held, seq(countPositions(digits))))
        << testing::PrintToString(digits);
  }
}

TEST(Layout, ThreadsThatNoDigitTellsApartHoldCopies) {
  checkEveryElement([](const Digits &digits, int64_t thread, int64_t reg) {
    return getPosition(digits, thread, reg) ==
           getPosition(digits, thread & getThreadBits(digits), reg);
  });
}

TEST(Layout, APositionIsAThreadsPartPlusARegistersPart) {
  checkEveryElement([](const Digits &digits, int64_t thread, int64_t reg) {
    return getPosition(digits, thread, reg) ==
           getPosition(digits, thread, 0) + getPosition(digits, 0, reg);
  });
}

TEST(Layout, RunsAreAlignedAndConsecutive) {
  checkEveryElement([](const Digits &digits, int64_t thread, int64_t reg) {
    int64_t run = countConsecutive(digits);
    int64_t start = getPosition(digits, thread, reg - reg % run);
    return start % run == 0 &&
           getPosition(digits, thread, reg) == start + reg % run;
  });
}

TEST(Layout, RunsAreAsLongAsTheyCanBe) {
  for (const Digits &digits : getAllLayouts()) {
    int64_t run = countConsecutive(digits);
    ASSERT_TRUE(run == countRegisters(digits) ||
                getPosition(digits, 0, run) > run)
        << testing::PrintToString(digits);
  }
}

// The formulas are those of "Register Fragments" in the PTX manual.
TEST(Layout, DigitsDescribeTheAccumulatorOfWgmma) {
  Digits rows{Digit::threads(4, kWarpSize), Digit::registers(2),
              Digit::threads(8, 4)};
  Digits columns{Digit::registers(22), Digit::threads(4, 1),
                 Digit::registers(2)};
  for (int64_t thread : seq(kWarpgroupSize)) {
    int64_t warp = thread / kWarpSize, lane = thread % kWarpSize;
    for (int64_t reg : seq(2))
      EXPECT_EQ(getPosition(rows, thread, reg), 16 * warp + lane / 4 + 8 * reg);
    for (int64_t reg : seq(44))
      EXPECT_EQ(getPosition(columns, thread, reg),
                8 * (reg / 2) + 2 * (lane % 4) + reg % 2);
  }
}
