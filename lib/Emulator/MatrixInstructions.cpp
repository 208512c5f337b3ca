// The tensor cores: `mma.sync` and wgmma.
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

/// Both instructions sum along 32 bytes, and give each warp sixteen rows.
constexpr unsigned depthBytes = 32, rowsPerWarp = 16;
constexpr unsigned wgmmaRows = 64, maxColumns = 256;

static float widenBFloat16(uint32_t bits) {
  return std::bit_cast<float>(bits << 16);
}

static float widenFloat16(uint32_t bits) {
  uint32_t magnitude = (bits & 0x7fff) << 13;
  float value = (bits & 0x7c00) == 0x7c00
                    ? std::bit_cast<float>(magnitude | 0x7f800000)
                    : std::bit_cast<float>(magnitude) * 0x1p112f;
  return bits & 0x8000 ? -value : value;
}

static float widenE4M3(uint32_t bits) {
  return (bits & 0x7f) == 0x7f
             ? NAN
             : widenFloat16((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 256;
}

namespace {

/// The type of an operand. A float holds any of its values exactly.
struct Format {
  llvm::StringRef name;
  unsigned bytes;
  /// Takes the element in the low bits.
  float (*widen)(uint32_t);
};

constexpr Format formats[] = {
    {"f16", 2, widenFloat16},
    {"bf16", 2, widenBFloat16},
    {"tf32", 4,
     [](uint32_t bits) { return std::bit_cast<float>(bits & ~0x1fffU); }},
    {"e4m3", 1, widenE4M3},
    {"e5m2", 1, [](uint32_t bits) { return widenFloat16(bits << 8); }},
    {"s8", 1, [](uint32_t bits) -> float { return static_cast<int8_t>(bits); }},
    {"u8", 1,
     [](uint32_t bits) -> float { return static_cast<uint8_t>(bits); }},
};

/// The types in an instruction's name.
struct Types {
  static std::optional<Types> find(const Statement &statement);

  unsigned getDepth() const { return depthBytes / a.bytes; }

  Format a, b;
  bool isInteger;
};

} // namespace

std::optional<Types> Types::find(const Statement &statement) {
  for (const Format &a : formats) {
    for (const Format &b : formats) {
      bool isInteger = a.name.ends_with("8");
      bool match = a.name == b.name || (a.bytes == 1 && b.bytes == 1 &&
                                        isInteger == b.name.ends_with("8"));
      if (match && llvm::StringRef(statement.mnemonic)
                       .contains(((isInteger ? ".s32." : ".f32.") + a.name +
                                  "." + b.name)
                                     .str()))
        return Types{a, b, isInteger};
    }
  }
  return std::nullopt;
}

/// Fills `a`, as [m][k], from four registers a thread. With g = lane / 4 and
/// t = lane % 4, register r of a warp's thread holds its row g + 8 * (r % 2),
/// from the byte 4 * t + 16 * (r / 2) on.
static void gatherA(Participants all, size_t operand, Format format, float *a) {
  for (unsigned thread = 0; thread < all.size(); ++thread)
    for (unsigned r = 0; r < 4; ++r) {
      unsigned lane = thread % warpSize;
      unsigned row = thread / warpSize * rowsPerWarp + lane / 4 + r % 2 * 8;
      unsigned first = row * depthBytes + lane % 4 * 4 + r / 2 * 16;
      uint32_t bits = all[thread]->get(operand, r);
      for (unsigned byte = 0; byte < 4; byte += format.bytes)
        a[(first + byte) / format.bytes] = format.widen(bits >> 8 * byte);
    }
}

/// Where column `n` of B is kept. Thread t of four owns the columns 8j + 2t and
/// the next, so these come to lie side by side.
static unsigned placeColumn(unsigned n, unsigned columns) {
  return n % 8 / 2 * (columns / 4) + n / 8 * 2 + n % 2;
}

/// Adds one thread's share of the product to its accumulators. Each four of
/// these are two columns in row g of the warp, then the same in row g + 8.
/// Floats add one instruction's integers exactly, and i32 sums are kept as
/// bits.
static void accumulate(unsigned thread, const Types &types, const float *a,
                       const float *b, unsigned columns, float *accumulators) {
  using Integers = int32_t __attribute__((vector_size(16)));
  using Words = uint32_t __attribute__((vector_size(16)));
  using Quad = float __attribute__((vector_size(16)));
  using Pair = float __attribute__((vector_size(8)));
  unsigned lane = thread % warpSize, depth = types.getDepth();
  a += (thread / warpSize * rowsPerWarp + lane / 4) * depth;
  b += placeColumn(lane % 4 * 2, columns);
  Quad rows[depthBytes];
  for (unsigned k = 0; k < depth; ++k)
    rows[k] = Quad{a[k], a[k], a[8 * depth + k], a[8 * depth + k]};
  for (unsigned j = 0; j < columns / 8; ++j) {
    Quad sum{};
#pragma unroll 8
    for (unsigned k = 0; k < depth; ++k) {
      Pair pair;
      std::memcpy(&pair, b + k * columns + 2 * j, sizeof pair);
      sum += rows[k] * __builtin_shufflevector(pair, pair, 0, 1, 0, 1);
    }
    Quad old;
    std::memcpy(&old, accumulators + 4 * j, sizeof old);
    if (types.isInteger)
      sum = std::bit_cast<Quad>(
          std::bit_cast<Words>(old) +
          std::bit_cast<Words>(__builtin_convertvector(sum, Integers)));
    else
      sum += old;
    std::memcpy(accumulators + 4 * j, &sum, sizeof sum);
  }
}

//===----------------------------------------------------------------------===//
// mma.sync
//===----------------------------------------------------------------------===//

static void multiplyInWarp(Participants all, const Types &types) {
  constexpr unsigned columns = 8, depth = 16;
  float a[rowsPerWarp * depth], b[depth * columns];
  gatherA(all, 1, types.a, a);
  // Register r holds B's column g at the rows 2 * t + 8 * r and the next.
  for (unsigned lane = 0; lane < warpSize; ++lane)
    for (unsigned i = 0; i < 4; ++i)
      b[(lane % 4 * 2 + i / 2 * 8 + i % 2) * columns +
        placeColumn(lane / 4, columns)] =
          types.b.widen(all[lane]->get(2, i / 2) >> i % 2 * 16);

  for (unsigned lane = 0; lane < warpSize; ++lane) {
    float sums[4];
    for (unsigned r = 0; r < 4; ++r)
      sums[r] = all[lane]->get<float>(3, r);
    accumulate(lane, types, a, b, columns, sums);
    for (unsigned r = 0; r < 4; ++r)
      all[lane]->set(0, r, sums[r]);
  }
}

static Semantics decodeMma(const Statement &statement) {
  std::optional<Types> types = Types::find(statement);
  if (!types || types->getDepth() != 16 || !statement.hasShape({4, 4, 2, 4}))
    return nullptr;
  return [=](Thread &thread, const Operands &operands) {
    meetWarp(thread, operands,
             [&](Participants all) { multiplyInWarp(all, *types); });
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

  /// The chunk that starts `byte` bytes along the sum.
  uint32_t locateKMajor(unsigned mn, unsigned byte) const {
    uint32_t inGroup = swizzle
                           ? mn % 8 * swizzle + byte
                           : mn % 8 * chunkBytes + byte / chunkBytes * leading;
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
/// transpose-b`, where `a` is a descriptor or four registers. Only 16-bit
/// floats can be transposed, and only floats have the last two scales.
class Wgmma {
public:
  Wgmma(const Statement &statement, Types types)
      : types(types), columns(statement.operands[0].size() * 2),
        isAInRegisters(statement.operands[1].size() == 4) {}

  void operator()(Thread &thread, const Operands &operands) const {
    meetWarpgroup(
        thread, operands, [&](Participants all) { multiply(thread, all); },
        [&] { readSharedOperands(thread, operands); });
  }

private:
  void readSharedOperands(Thread &thread, const Operands &operands) const;
  void multiply(Thread &thread, Participants all) const;

  Types types;
  unsigned columns;
  bool isAInRegisters;
};
} // namespace

/// Claims the chunks of an operand, and gives each element to `take`.
template <typename Take>
static void readMatrix(Thread &thread, Descriptor descriptor, Format format,
                       bool isMNMajor, unsigned extent,
                       std::vector<uint32_t> &claimed, Take take) {
  if (descriptor.baseOffset)
    thread.fault("the emulator does not know a descriptor's base offset");
  unsigned run = chunkBytes / format.bytes;
  for (unsigned mn = 0; mn < extent; mn += isMNMajor ? run : 1)
    for (unsigned k = 0; k < depthBytes / format.bytes;
         k += isMNMajor ? 1 : run) {
      claimed.push_back(isMNMajor
                            ? descriptor.locateMNMajor(mn, k)
                            : descriptor.locateKMajor(mn, k * format.bytes));
      const auto *words =
          reinterpret_cast<const uint32_t *>(thread.block.memory.beginAsyncRead(
              thread, claimed.back(), descriptor.swizzle));
      for (unsigned i = 0, byte = 0; i < run; ++i, byte += format.bytes)
        take(isMNMajor ? mn + i : mn, isMNMajor ? k : k + i,
             format.widen(words[byte / 4] >> byte % 4 * 8));
    }
}

/// One warp may start before the others have come, so this happens as early as
/// it can: a store that no barrier orders before it is then a fault.
void Wgmma::readSharedOperands(Thread &thread, const Operands &operands) const {
  Warpgroup &group = thread.getWarpgroup();
  unsigned depth = types.getDepth();
  bool mayTranspose = types.a.bytes == 2;
  group.a.resize(wgmmaRows * depth);
  group.b.resize(depth * columns);
  std::vector<uint32_t> claimed;
  if (!isAInRegisters)
    readMatrix(thread, Descriptor(operands.get<uint64_t>(1)), types.a,
               mayTranspose && operands.get(6), wgmmaRows, claimed,
               [&](unsigned m, unsigned k, float value) {
                 group.a[m * depth + k] = value;
               });
  float sign =
      types.isInteger ? 1 : operands.get<int32_t>(4) * operands.get<int32_t>(5);
  readMatrix(thread, Descriptor(operands.get<uint64_t>(2)), types.b,
             mayTranspose && operands.get(operands.size() - 1), columns,
             claimed, [&](unsigned n, unsigned k, float value) {
               group.b[k * columns + placeColumn(n, columns)] = sign * value;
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
    gatherA(all, 1, types.a, group.a.data());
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
    accumulate(member, types, group.a.data(), group.b.data(), columns,
               sums.data());
    bank.deposit(site, member, sums);
  }
  bank.finishExecution(site, group.wgmmas.countIssued() - 1);
  if (readsPlainRegisters && thread.needsWgmmaFence)
    thread.fault("reads registers with no wgmma.fence before it");
}

static Semantics decodeWgmma(const Statement &statement) {
  std::optional<Types> types = Types::find(statement);
  llvm::ArrayRef operands = statement.operands;
  if (!types || operands.size() < 2)
    return nullptr;
  bool isAInRegisters = operands[1].size() == 4;
  size_t count = types->isInteger      ? 4
                 : types->a.bytes != 2 ? 6
                 : isAInRegisters      ? 7
                                       : 8;
  size_t columns = operands[0].size() * 2;
  if (operands.size() != count ||
      !llvm::all_of(operands.drop_front(isAInRegisters ? 2 : 1),
                    [](const auto &terms) { return terms.size() == 1; }) ||
      columns % (types->isInteger && columns > 24 ? 16 : 8) ||
      columns > maxColumns ||
      !statement.has("m64n" + llvm::utostr(columns) + "k" +
                     llvm::utostr(types->getDepth())))
    return nullptr;
  return Wgmma(statement, *types);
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
