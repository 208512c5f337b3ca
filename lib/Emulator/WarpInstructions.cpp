// Instructions that move values between the lanes of a warp.

#include "Collective.h"
#include "Instructions.h"
#include <bit>

using namespace kgen;
using namespace kgen::emulator;

template <typename Action>
static void forEachLane(uint32_t lanes, Action action) {
  for (; lanes; lanes &= lanes - 1)
    action(std::countr_zero(lanes));
}

namespace {
enum class Shuffle { Up, Down, Butterfly, Index };
} // namespace

/// The lane that `lane` reads from, unless that is out of its segment.
static std::optional<int> findSource(Shuffle mode, int lane, int b, int c) {
  b &= 31;
  int segmentMask = c >> 8 & 31;
  int first = lane & segmentMask;
  int bound = first | (c & 31 & ~segmentMask);
  int source = mode == Shuffle::Up          ? lane - b
               : mode == Shuffle::Down      ? lane + b
               : mode == Shuffle::Butterfly ? lane ^ b
                                            : first | (b & ~segmentMask);
  if (mode == Shuffle::Up ? source < bound : source > bound)
    return std::nullopt;
  return source;
}

static Semantics decodeShuffle(const Statement &statement) {
  if (!statement.hasShape({0, 1, 1, 1, 1}))
    return nullptr;
  Shuffle mode = statement.has("up")     ? Shuffle::Up
                 : statement.has("down") ? Shuffle::Down
                 : statement.has("bfly") ? Shuffle::Butterfly
                                         : Shuffle::Index;
  auto exchange = [mode](Participants all, uint32_t lanes) {
    // A lane that takes no part gives an undefined value.
    std::array<uint32_t, warpSize> values;
    values.fill(uint32_t(poisonByte));
    forEachLane(lanes, [&](int lane) { values[lane] = all[lane]->get(1); });
    forEachLane(lanes, [&](int lane) {
      const Operands &own = *all[lane];
      std::optional<int> source =
          findSource(mode, lane, own.get(2), own.get(3));
      own.set(0, 0, values[source.value_or(lane)]);
      if (own.countTerms(0) > 1)
        own.set(0, 1, source.has_value());
    });
  };
  return [exchange](Thread &thread, const Operands &operands) {
    meetLanes(thread, operands, operands.get(4), exchange);
  };
}

static Semantics decodeVote(const Statement &statement) {
  if (!statement.hasShape({1, 1, 1}))
    return nullptr;
  bool isBallot = statement.has("ballot");
  bool ifNone = statement.has("uni"), ifSome = statement.has("any");
  auto count = [=](Participants all, uint32_t lanes) {
    uint32_t ayes = 0;
    forEachLane(lanes, [&](int lane) {
      ayes |= uint32_t(all[lane]->get(1) != 0) << lane;
    });
    bool verdict = ayes == lanes || (ayes ? ifSome : ifNone);
    forEachLane(lanes, [&](int lane) {
      all[lane]->set(0, 0, isBallot ? ayes : verdict);
    });
  };
  return [count](Thread &thread, const Operands &operands) {
    meetLanes(thread, operands, operands.get(2), count);
  };
}

static Semantics decodeElect(const Statement &statement) {
  if (!statement.hasShape({2, 1}))
    return nullptr;
  return [](Thread &thread, const Operands &operands) {
    meetLanes(thread, operands, operands.get(1),
              [](Participants all, uint32_t lanes) {
                int leader = std::countr_zero(lanes);
                forEachLane(lanes, [&](int lane) {
                  all[lane]->set(0, 0, leader);
                  all[lane]->set(0, 1, lane == leader);
                });
              });
  };
}

static Semantics decodeWarpSync(const Statement &statement) {
  if (!statement.hasShape({1}))
    return nullptr;
  return [](Thread &thread, const Operands &operands) {
    meetLanes(thread, operands, operands.get(0), [](Participants, uint32_t) {});
  };
}

/// Each eight lanes give the addresses of the rows of one 8x8 matrix of 16-bit
/// elements. In that matrix's register, lane `l` holds row `l / 4` at columns
/// `2 * (l % 4)` and the next; `.trans` swaps rows and columns.
template <Access kind>
static void moveMatrices(Thread &thread, Participants all, bool transposes) {
  constexpr size_t address = kind == Access::Read, registers = 1 - address;
  std::array<uint16_t *, warpSize> rows;
  size_t matrices = all[0]->countTerms(registers);
  for (unsigned lane = 0; lane < 8 * matrices; ++lane)
    rows[lane] = reinterpret_cast<uint16_t *>(accessShared(
        thread, all[lane]->get(address), chunkBytes, chunkBytes, kind));

  for (size_t matrix = 0; matrix < matrices; ++matrix)
    for (unsigned lane = 0; lane < warpSize; ++lane) {
      auto element = [&](unsigned half) -> uint16_t & {
        unsigned row = lane / 4, column = lane % 4 * 2 + half;
        if (transposes)
          std::swap(row, column);
        return rows[8 * matrix + row][column];
      };
      if (kind == Access::Read) {
        all[lane]->set(registers, matrix, element(1) << 16 | element(0));
      } else {
        uint32_t pair = all[lane]->get(registers, matrix);
        element(0) = pair;
        element(1) = pair >> 16;
      }
    }
}

template <Access kind>
static Semantics decodeMatrixMove(const Statement &statement) {
  size_t count = statement.has("x4") ? 4 : statement.has("x2") ? 2 : 1;
  if (!statement.has("m8n8") || !statement.has("b16") ||
      !(kind == Access::Read ? statement.hasShape({count, 1})
                             : statement.hasShape({1, count})))
    return nullptr;
  bool transposes = statement.has("trans");
  return [=](Thread &thread, const Operands &operands) {
    meetWarp(thread, operands, [&](Participants all) {
      moveMatrices<kind>(thread, all, transposes);
    });
  };
}

llvm::ArrayRef<Family> emulator::getWarpFamilies() {
  static constexpr Family families[] = {
      {"shfl.sync", decodeShuffle},
      {"vote.sync", decodeVote},
      {"elect.sync", decodeElect},
      {"bar.warp.sync", decodeWarpSync},
      {"ldmatrix", decodeMatrixMove<Access::Read>},
      {"stmatrix", decodeMatrixMove<Access::Write>},
  };
  return families;
}
