// Instructions that move memory: loads and stores, `cp.async` and TMA.

#include "Instructions.h"
#include "Machine.h"
#include "TensorBox.h"
#include "llvm/ADT/StringExtras.h"
#include <bit>

using namespace kgen;
using namespace kgen::emulator;
using llvm::StringRef;

/// Copies `source`, and zeros for the rest of `bytes`.
static void copyAndFill(char *to, size_t bytes, Extent source) {
  std::fill(std::copy_n(reinterpret_cast<const char *>(source.address),
                        source.bytes, to),
            to + bytes, 0);
}

/// `ld` and `st`, which stand in inline PTX for the sake of their hints.
template <Access kind>
static Semantics decodeLoadOrStore(const Statement &statement) {
  constexpr size_t address = kind == Access::Read, values = 1 - address;
  StringRef mnemonic = statement.mnemonic, type = mnemonic.rsplit('.').second;
  unsigned bits;
  if (!statement.hasShape({0, 0}) || type.substr(1).getAsInteger(10, bits) ||
      !llvm::is_contained({8u, 16u, 32u, 64u}, bits) ||
      (type.starts_with("s") && bits < 32))
    return nullptr;
  bool isShared = mnemonic.contains(".shared");
  return [=](Thread &thread, const Operands &operands) {
    size_t count = operands.countTerms(values), width = bits / 8;
    char *place = (isShared ? accessShared : accessGeneric)(
        thread, operands.get<uint64_t>(address), count * width, count * width,
        kind);
    for (size_t i = 0; i < count; ++i, place += width) {
      uint64_t value = 0;
      if (kind == Access::Read) {
        std::memcpy(&value, place, width);
        operands.set(values, i, value);
      } else {
        value = operands.get<uint64_t>(values, i);
        std::memcpy(place, &value, width);
      }
    }
  };
}

/// `st.async` of one word, which lands only when its mbarrier is waited for.
static Semantics decodeAsyncStore(const Statement &statement) {
  if (!statement.hasShape({1, 1, 1}) ||
      !(statement.has("b32") || statement.has("b64")))
    return nullptr;
  unsigned bytes = statement.has("b64") ? 8 : 4;
  return [=](Thread &thread, const Operands &operands) {
    uint32_t address = operands.get(0), barrierAddress = operands.get(2);
    if (&getOwner(thread, address) != &getOwner(thread, barrierAddress))
      thread.fault("its destination and its mbarrier are in different blocks");
    char *place = accessShared(thread, address, bytes, bytes, Access::Write);
    MBarrier &barrier = getMBarrier(thread, barrierAddress);
    std::fill_n(place, bytes, poisonByte);
    thread.cluster.postpone(barrier, [&thread, &barrier, place, bytes,
                                      value = operands.get<uint64_t>(1)] {
      std::memcpy(place, &value, bytes);
      barrier.transactionBytes -= bytes;
      advanceIfComplete(thread, barrier);
    });
  };
}

static Semantics decodeMapAddress(const Statement &statement) {
  if (!statement.hasShape({1, 1, 1}))
    return nullptr;
  uint64_t window =
      StringRef(statement.mnemonic).contains("shared") ? 0 : sharedWindow;
  return [=](Thread &thread, const Operands &operands) {
    uint32_t rank = operands.get(2);
    if (rank >= thread.cluster.blocks.size())
      thread.fault("a cluster of {0} has no rank {1}",
                   thread.cluster.blocks.size(), rank);
    operands.set(0, 0, window | rank << rankShift | getOffset(operands.get(1)));
  };
}

//===----------------------------------------------------------------------===//
// cp.async
//===----------------------------------------------------------------------===//

static Semantics decodeCopy(const Statement &statement) {
  if (!statement.hasShape({1, 1, 1}))
    return nullptr;
  bool hasSourceSize =
      statement.hasShape({1, 1, 1, 1}) &&
      statement.operands.size() == 4u + statement.has("L2::cache_hint");
  return [=](Thread &thread, const Operands &operands) {
    uint32_t offset = getOffset(operands.get(0)), bytes = operands.get(2);
    Extent source{operands.get<uint64_t>(1),
                  hasSourceSize ? operands.get(3) : bytes};
    if (!llvm::is_contained({4u, 8u, 16u}, bytes) || source.bytes > bytes)
      thread.fault("cannot copy {0} bytes into {1}", source.bytes, bytes);
    if (source.bytes)
      accessGlobal(thread, source.address, source.bytes, bytes, Access::Read);
    thread.block.memory.beginCopy(thread, offset, bytes);
    thread.copies.issue([=, &thread] {
      copyAndFill(thread.block.memory.endCopy(thread, offset, bytes), bytes,
                  source);
    });
  };
}

static Semantics decodeCopyCommit(const Statement &) {
  return [](Thread &thread, const Operands &) { thread.copies.commit(); };
}

static Semantics decodeCopyWait(const Statement &statement) {
  if (!statement.hasShape({1}))
    return nullptr;
  return [](Thread &thread, const Operands &operands) {
    thread.copies.waitForAllBut(operands.get(0));
  };
}

static Semantics decodeCopyWaitAll(const Statement &) {
  return [](Thread &thread, const Operands &) {
    thread.copies.commit();
    thread.copies.waitForAllBut(0);
  };
}

static Semantics decodeCopyArrive(const Statement &statement) {
  if (!statement.hasShape({1}))
    return nullptr;
  bool increments = !statement.has("noinc");
  return [=](Thread &thread, const Operands &operands) {
    MBarrier &barrier = getMBarrier(thread, operands.get(0));
    barrier.pending += increments;
    size_t copies = thread.copies.countIssued();
    thread.cluster.postpone(barrier, [&thread, &barrier, copies] {
      thread.copies.completeFirst(copies);
      --barrier.pending;
      advanceIfComplete(thread, barrier);
    });
  };
}

//===----------------------------------------------------------------------===//
// TMA
//===----------------------------------------------------------------------===//

static const TensorMap &getTensorMap(Thread &thread, uint64_t address) {
  for (const Argument &argument : thread.cluster.launch.call.arguments) {
    const auto *map = std::get_if<TensorMap>(&argument);
    if (!map || reinterpret_cast<uint64_t>(map) != address)
      continue;
    if (map->isEmpty())
      thread.fault("uses the tensor map of an empty tensor");
    return *map;
  }
  thread.fault("its tensor map is none of the kernel's parameters");
}

/// Reads the operand `[map, {coordinates}]`.
static TensorBox getBox(Thread &thread, const Operands &operands,
                        size_t operand, uint32_t sharedAddress) {
  const TensorMap &map = getTensorMap(thread, operands.get<uint64_t>(operand));
  TensorBox box{&map, {}, getOffset(sharedAddress)};
  for (size_t term = 1; term < operands.countTerms(operand); ++term)
    box.coordinates.push_back(operands.get<int32_t>(operand, term));
  if (box.coordinates.size() != map.dims.size())
    thread.fault("has {0} coordinates for a tensor map of rank {1}",
                 box.coordinates.size(), map.dims.size());
  if (box.coordinates[0] * map.elementBytes % chunkBytes)
    thread.fault("misaligned: the box starts at element {0} of a row, which is "
                 "no multiple of 16 bytes",
                 box.coordinates[0]);
  thread.block.memory.locate(thread, box.sharedOffset, box.getBytes(), 128);
  return box;
}

static void loadBox(Thread &thread, const TensorBox &box,
                    uint32_t barrierAddress) {
  Block &block = getOwner(thread, barrierAddress);
  MBarrier &barrier = getMBarrier(thread, barrierAddress);
  box.forEachChunk([&](uint32_t offset, Extent) {
    block.memory.beginTensorWrite(thread, offset);
  });
  ++block.tensorCopiesInFlight;
  thread.cluster.postpone(barrier, [&thread, &block, &barrier, box] {
    box.forEachChunk([&](uint32_t offset, Extent source) {
      copyAndFill(block.memory.endTensorWrite(offset, box.map->swizzle),
                  chunkBytes, source);
    });
    --block.tensorCopiesInFlight;
    barrier.transactionBytes -= box.getBytes();
    advanceIfComplete(thread, barrier);
  });
}

static Semantics decodeTensorLoad(const Statement &statement) {
  bool multicasts = statement.has("multicast::cluster");
  bool hasTaps = statement.has("im2col");
  if (!statement.hasShape({1, 0, 1}) ||
      statement.operands.size() < 3u + hasTaps + multicasts)
    return nullptr;
  return [=](Thread &thread, const Operands &operands) {
    uint32_t destination = operands.get(0), barrier = operands.get(2);
    if (&getOwner(thread, destination) != &getOwner(thread, barrier))
      thread.fault("its destination and its mbarrier are in different blocks");
    TensorBox box = getBox(thread, operands, 1, destination);
    for (size_t term = 0; hasTaps && term < operands.countTerms(3); ++term)
      box.taps.push_back(operands.get<uint16_t>(3, term));
    if (StringRef reason = box.findIllegalPixels(); !reason.empty())
      thread.fault("{0}", reason);
    if (!multicasts)
      return loadBox(thread, box, barrier);
    for (unsigned ranks = operands.get<uint16_t>(3 + hasTaps); ranks;
         ranks &= ranks - 1)
      loadBox(thread, box,
              std::countr_zero(ranks) << rankShift | getOffset(barrier));
  };
}

static void storeBox(Thread &thread, const TensorBox &box) {
  Block &block = thread.block;
  // Nothing may write the source until the read completes, so take it now.
  std::string data;
  box.forEachChunk([&](uint32_t offset, Extent target) {
    data.append(block.memory.beginAsyncRead(thread, offset, box.map->swizzle),
                target.bytes);
  });
  ++block.tensorCopiesInFlight;
  thread.bulkReads.issue([&block, box] {
    box.forEachChunk(
        [&](uint32_t offset, Extent) { block.memory.endAsyncRead(offset); });
    --block.tensorCopiesInFlight;
  });
  thread.bulkWrites.issue([box, data = std::move(data)] {
    const char *next = data.data();
    box.forEachChunk([&](uint32_t, Extent target) {
      std::copy_n(next, target.bytes, reinterpret_cast<char *>(target.address));
      next += target.bytes;
    });
  });
}

static Semantics decodeTensorStore(const Statement &statement) {
  if (!statement.hasShape({0, 1}))
    return nullptr;
  return [](Thread &thread, const Operands &operands) {
    TensorBox box = getBox(thread, operands, 0, operands.get(1));
    if (int64_t least = *llvm::min_element(box.coordinates); least < 0)
      thread.fault("a store cannot start at the coordinate {0}", least);
    storeBox(thread, box);
  };
}

static Semantics decodeTensorCopy(const Statement &statement) {
  StringRef mnemonic = statement.mnemonic;
  if (mnemonic.contains("im2col_no_offs") || !mnemonic.contains(".shared::"))
    return nullptr;
  return mnemonic.contains(".global.shared") ? decodeTensorStore(statement)
                                             : decodeTensorLoad(statement);
}

static Semantics decodeBulkCommit(const Statement &) {
  return [](Thread &thread, const Operands &) {
    thread.bulkReads.commit();
    thread.bulkWrites.commit();
  };
}

static Semantics decodeBulkWait(const Statement &statement) {
  if (!statement.hasShape({1}))
    return nullptr;
  bool onlyReads = statement.has("read");
  return [=](Thread &thread, const Operands &operands) {
    thread.bulkReads.waitForAllBut(operands.get(0));
    if (!onlyReads)
      thread.bulkWrites.waitForAllBut(operands.get(0));
  };
}

llvm::ArrayRef<Family> emulator::getCopyFamilies() {
  static constexpr Family families[] = {
      {"ld", decodeLoadOrStore<Access::Read>},
      {"st.async", decodeAsyncStore},
      {"st", decodeLoadOrStore<Access::Write>},
      {"mapa", decodeMapAddress},
      {"prefetch", decodeNoOp},
      {"createpolicy", decodeNoOp},
      {"cp.async.ca", decodeCopy},
      {"cp.async.cg", decodeCopy},
      {"cp.async.commit.group", decodeCopyCommit},
      {"cp.async.wait.group", decodeCopyWait},
      {"cp.async.wait.all", decodeCopyWaitAll},
      {"cp.async.mbarrier.arrive", decodeCopyArrive},
      {"cp.async.bulk.tensor", decodeTensorCopy},
      {"cp.async.bulk.prefetch", decodeNoOp},
      {"cp.async.bulk.commit.group", decodeBulkCommit},
      {"cp.async.bulk.wait.group", decodeBulkWait},
  };
  return families;
}
