// The tensor cores: `mma.sync` and wgmma, on 16-bit floats into float32.
//
// A wgmma computes at once, but hides the fact. It claims its shared operands
// until the wait that retires it, and keeps its results in the warpgroup's
// `AccumulatorBank` until another wgmma or a wait takes the registers.

#include "Collective.h"
#include "Instructions.h"
#include "llvm/ADT/StringExtras.h"
#include <bit>

using namespace kgen;
using namespace kgen::emulator;

/// Both instructions sum over sixteen terms, and give each warp sixteen rows.
constexpr unsigned depth = 16, rowsPerWarp = 16;
constexpr unsigned wgmmaRows = 64, maxColumns = 256;

using Widen = float (*)(uint16_t);

static float widenBFloat16(uint16_t bits) {
  return std::bit_cast<float>(uint32_t(bits) << 16);
}

static float widenFloat16(uint16_t bits) {
  uint32_t magnitude = uint32_t(bits & 0x7fff) << 13;
  float value = (bits & 0x7c00) == 0x7c00
                    ? std::bit_cast<float>(magnitude | 0x7f800000)
                    : std::bit_cast<float>(magnitude) * 0x1p112f;
  return bits & 0x8000 ? -value : value;
}

static Widen findOperandType(const Statement &statement) {
  llvm::StringRef mnemonic = statement.mnemonic;
  return mnemonic.contains(".f32.bf16.bf16") ? widenBFloat16
         : mnemonic.contains(".f32.f16.f16") ? widenFloat16
                                             : nullptr;
}

/// Fills `a`, as [m][k], from four registers a thread. With g = lane / 4 and
/// t = lane % 4, register r of a warp's thread holds its row g + 8 * (r % 2) at
/// the columns 2 * t + 8 * (r / 2) and the next.
static void gatherA(Participants all, size_t operand, Widen widen, float *a) {
  for (unsigned thread = 0; thread < all.size(); ++thread)
    for (unsigned r = 0; r < 4; ++r) {
      unsigned lane = thread % warpSize;
      unsigned row = thread / warpSize * rowsPerWarp + lane / 4 + r % 2 * 8;
      float *pair = a + row * depth + lane % 4 * 2 + r / 2 * 8;
      uint32_t bits = all[thread]->get(operand, r);
      pair[0] = widen(bits);
      pair[1] = widen(bits >> 16);
    }
}

/// Where column `n` of B is kept. Thread t of four owns the columns 8j + 2t and
/// the next, so these come to lie side by side.
static unsigned placeColumn(unsigned n, unsigned columns) {
  return n % 8 / 2 * (columns / 4) + n / 8 * 2 + n % 2;
}

/// Adds one thread's share of the product to its accumulators. Each four of
/// these are two columns in row g of the warp, then the same in row g + 8.
static void accumulate(unsigned thread, const float *a, const float *b,
                       unsigned columns, float *accumulators) {
  using Quad = float __attribute__((vector_size(16)));
  using Pair = float __attribute__((vector_size(8)));
  unsigned lane = thread % warpSize;
  a += (thread / warpSize * rowsPerWarp + lane / 4) * depth;
  b += placeColumn(lane % 4 * 2, columns);
  Quad rows[depth];
  for (unsigned k = 0; k < depth; ++k)
    rows[k] = Quad{a[k], a[k], a[8 * depth + k], a[8 * depth + k]};
  for (unsigned j = 0; j < columns / 8; ++j) {
    Quad sum{};
#pragma unroll
    for (unsigned k = 0; k < depth; ++k) {
      Pair pair;
      std::memcpy(&pair, b + k * columns + 2 * j, sizeof pair);
      sum += rows[k] * __builtin_shufflevector(pair, pair, 0, 1, 0, 1);
    }
    Quad old;
    std::memcpy(&old, accumulators + 4 * j, sizeof old);
    sum += old;
    std::memcpy(accumulators + 4 * j, &sum, sizeof sum);
  }
}

//===----------------------------------------------------------------------===//
// mma.sync
//===----------------------------------------------------------------------===//

static void multiplyInWarp(Participants all, Widen widen) {
  constexpr unsigned columns = 8;
  float a[rowsPerWarp * depth], b[depth * columns];
  gatherA(all, 1, widen, a);
  // Register r holds B's column g at the rows 2 * t + 8 * r and the next.
  for (unsigned lane = 0; lane < warpSize; ++lane)
    for (unsigned i = 0; i < 4; ++i)
      b[(lane % 4 * 2 + i / 2 * 8 + i % 2) * columns +
        placeColumn(lane / 4, columns)] =
          widen(all[lane]->get(2, i / 2) >> i % 2 * 16);

  for (unsigned lane = 0; lane < warpSize; ++lane) {
    float sums[4];
    for (unsigned r = 0; r < 4; ++r)
      sums[r] = all[lane]->get<float>(3, r);
    accumulate(lane, a, b, columns, sums);
    for (unsigned r = 0; r < 4; ++r)
      all[lane]->set(0, r, sums[r]);
  }
}

static Semantics decodeMma(const Statement &statement) {
  Widen widen = findOperandType(statement);
  if (!widen || !statement.hasShape({4, 4, 2, 4}))
    return nullptr;
  return [=](Thread &thread, const Operands &operands) {
    meetWarp(thread, operands,
             [&](Participants all) { multiplyInWarp(all, widen); });
  };
}

//===----------------------------------------------------------------------===//
// wgmma
//===----------------------------------------------------------------------===//

namespace {
/// The manual's "matrix descriptor format" and "canonical layouts".
struct Descriptor {
  explicit Descriptor(uint64_t bits)
      : start(getBytes(bits)), leading(getBytes(bits >> 16)),
        stride(getBytes(bits >> 32)), baseOffset(bits >> 49 & 7),
        swizzle(std::array{0, 128, 64, 32}[bits >> 62]) {}

  static uint32_t getBytes(uint64_t field) { return (field & 0x3fff) << 4; }

  /// The chunk that holds `k` and the seven after it.
  uint32_t locateKMajor(unsigned mn, unsigned k) const {
    uint32_t inGroup = swizzle ? mn % 8 * swizzle + k * 2
                               : mn % 8 * chunkBytes + k / 8 * leading;
    return applySwizzle(start + mn / 8 * stride + inGroup, swizzle);
  }

  /// The chunk that holds `mn` and the seven after it.
  uint32_t locateMNMajor(unsigned mn, unsigned k) const {
    if (!swizzle)
      return start + mn / 8 * stride + k % 8 * chunkBytes + k / 8 * leading;
    return applySwizzle(start + mn * 2 % swizzle + mn * 2 / swizzle * leading +
                            k % 8 * swizzle + k / 8 * stride,
                        swizzle);
  }

  uint32_t start, leading, stride, baseOffset, swizzle;
};

/// The operands are `d, a, b, scale-d, scale-a, scale-b, [transpose-a,]
/// transpose-b`, where `a` is a descriptor or four registers.
class Wgmma {
public:
  Wgmma(const Statement &statement, Widen widen)
      : widen(widen), columns(statement.operands[0].size() * 2),
        isAInRegisters(statement.operands[1].size() == 4) {}

  void operator()(Thread &thread, const Operands &operands) const {
    meetWarpgroup(
        thread, operands, [&](Participants all) { multiply(thread, all); },
        [&] { readSharedOperands(thread, operands); });
  }

private:
  void readSharedOperands(Thread &thread, const Operands &operands) const;
  void multiply(Thread &thread, Participants all) const;

  Widen widen;
  unsigned columns;
  bool isAInRegisters;
};
} // namespace

/// Claims the chunks of an operand, and gives each element to `take`.
template <typename Take>
static void readMatrix(Thread &thread, Descriptor descriptor, bool isMNMajor,
                       unsigned extent, std::vector<uint32_t> &claimed,
                       Take take) {
  if (descriptor.baseOffset)
    thread.fault("the emulator does not know a descriptor's base offset");
  for (unsigned mn = 0; mn < extent; mn += isMNMajor ? 8 : 1)
    for (unsigned k = 0; k < depth; k += isMNMajor ? 1 : 8) {
      claimed.push_back(isMNMajor ? descriptor.locateMNMajor(mn, k)
                                  : descriptor.locateKMajor(mn, k));
      const auto *elements =
          reinterpret_cast<const uint16_t *>(thread.block.memory.beginAsyncRead(
              thread, claimed.back(), descriptor.swizzle));
      for (unsigned i = 0; i < 8; ++i)
        take(isMNMajor ? mn + i : mn, isMNMajor ? k : k + i, elements[i]);
    }
}

/// One warp may start before the others have come, so this happens as early as
/// it can: a store that no barrier orders before it is then a fault.
void Wgmma::readSharedOperands(Thread &thread, const Operands &operands) const {
  Warpgroup &group = thread.getWarpgroup();
  group.a.resize(wgmmaRows * depth);
  group.b.resize(depth * columns);
  std::vector<uint32_t> claimed;
  if (!isAInRegisters)
    readMatrix(thread, Descriptor(operands.get<uint64_t>(1)), operands.get(6),
               wgmmaRows, claimed, [&](unsigned m, unsigned k, uint16_t bits) {
                 group.a[m * depth + k] = widen(bits);
               });
  float sign = operands.get<int32_t>(4) * operands.get<int32_t>(5);
  readMatrix(thread, Descriptor(operands.get<uint64_t>(2)),
             operands.get(operands.size() - 1), columns, claimed,
             [&](unsigned n, unsigned k, uint16_t bits) {
               group.b[k * columns + placeColumn(n, columns)] =
                   sign * widen(bits);
             });
  group.wgmmas.issue([&block = thread.block, claimed = std::move(claimed)] {
    for (uint32_t offset : claimed)
      block.memory.endAsyncRead(offset);
  });
}

static void requireUniform(Thread &thread, Participants all, size_t operand) {
  for (const Operands *other : all)
    if (other->get<uint64_t>(operand) != all[0]->get<uint64_t>(operand))
      thread.fault("the warpgroup's threads give different descriptors");
}

void Wgmma::multiply(Thread &thread, Participants all) const {
  Warpgroup &group = thread.getWarpgroup();
  requireUniform(thread, all, 2);
  if (isAInRegisters)
    gatherA(all, 1, widen, group.a.data());
  else
    requireUniform(thread, all, 1);

  llvm::ArrayRef<Term> registers = all[0]->statement.operands[0];
  AccumulatorBank &bank = group.accumulators;
  unsigned site = bank.getSite(thread, all[0]->statement, registers.size());
  uint32_t firstReceipt = bank.getNextReceipt(site);
  bool readsPlainRegisters = isAInRegisters;
  for (unsigned member = 0; member < warpgroupSize; ++member) {
    const Operands own = *all[member];
    std::array<float, maxColumns / 2> storage;
    llvm::MutableArrayRef<float> sums(storage.data(), registers.size());
    for (uint32_t r = 0; r < registers.size(); ++r) {
      Term accumulator = registers[r];
      sums[r] = own.read<float>(accumulator);
      own.write(accumulator, firstReceipt + r);
    }
    if (!own.get(3))
      llvm::fill(sums, 0);
    else if (bank.redeem(thread, member, sums, SIZE_MAX) < sums.size())
      readsPlainRegisters = true;
    accumulate(member, group.a.data(), group.b.data(), columns, sums.data());
    bank.deposit(site, member, sums);
  }
  bank.finishExecution(site, group.wgmmas.countIssued() - 1);
  if (readsPlainRegisters && thread.needsWgmmaFence)
    thread.fault("reads registers with no wgmma.fence before it");
}

static Semantics decodeWgmma(const Statement &statement) {
  Widen widen = findOperandType(statement);
  const auto &operands = statement.operands;
  if (!widen ||
      !((operands.size() == 8 &&
         statement.hasShape({0, 1, 1, 1, 1, 1, 1, 1})) ||
        (operands.size() == 7 && statement.hasShape({0, 4, 1, 1, 1, 1, 1}))))
    return nullptr;
  size_t columns = operands[0].size() * 2;
  if (columns % 8 || columns > maxColumns ||
      !statement.has("m64n" + llvm::utostr(columns) + "k16"))
    return nullptr;
  return Wgmma(statement, widen);
}

static Semantics decodeWgmmaFence(const Statement &) {
  return
      [](Thread &thread, const Operands &) { thread.needsWgmmaFence = false; };
}

static Semantics decodeWgmmaCommit(const Statement &) {
  return [](Thread &thread, const Operands &operands) {
    meetWarpgroup(thread, operands,
                  [&](Participants) { thread.getWarpgroup().wgmmas.commit(); });
  };
}

static void redeemCarriedRegisters(Thread &thread, const Operands &operands) {
  const Warpgroup &group = thread.getWarpgroup();
  for (unsigned i = 0; i < operands.statement.snippetResults; ++i) {
    Term carried{firstResultSlot + i};
    auto value = operands.read<float>(carried);
    if (!group.accumulators.redeem(thread, thread.index % warpgroupSize, value,
                                   group.wgmmas.countCompleted()))
      continue;
    operands.write(carried, value);
    thread.needsWgmmaFence = true;
  }
}

static Semantics decodeWgmmaWait(const Statement &statement) {
  if (!statement.hasShape({1}))
    return nullptr;
  return [](Thread &thread, const Operands &operands) {
    meetWarpgroup(thread, operands, [&](Participants) {
      thread.getWarpgroup().wgmmas.waitForAllBut(operands.get(0));
    });
    redeemCarriedRegisters(thread, operands);
  };
}

llvm::ArrayRef<Family> emulator::getMatrixFamilies() {
  static constexpr Family families[] = {
      {"mma.sync.aligned.m16n8k16.row.col", decodeMma},
      {"wgmma.mma.async", decodeWgmma},
      {"wgmma.fence", decodeWgmmaFence},
      {"wgmma.commit.group", decodeWgmmaCommit},
      {"wgmma.wait.group", decodeWgmmaWait},
  };
  return families;
}
