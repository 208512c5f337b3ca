// Instructions that concern one thread's registers alone.

#include "Instructions.h"
#include "KGen/Runtime/ElementType.h"
#include "Machine.h"
#include "llvm/ADT/StringSwitch.h"
#include <cmath>

using namespace kgen;
using namespace kgen::emulator;
using llvm::StringRef;

using SpecialRegister = uint32_t (*)(const Thread &);

static const Grid &getGrid(const Thread &thread) {
  return thread.cluster.launch.call.grid;
}

static SpecialRegister findSpecialRegister(StringRef name) {
  using Self = const Thread &;
  // Grids, clusters and blocks have one dimension.
  if (name.ends_with(".y") || name.ends_with(".z")) {
    if (name.starts_with("%n") || name.starts_with("%cluster_n"))
      return [](Self) { return 1u; };
    return [](Self) { return 0u; };
  }
  return llvm::StringSwitch<SpecialRegister>(name)
      .Case("%tid.x", [](Self t) { return t.index; })
      .Case("%laneid", [](Self t) { return t.getLane(); })
      .Case("%warpid", [](Self t) { return t.index / warpSize; })
      .Case("%warpsize", [](Self) { return warpSize; })
      .Case("%ntid.x", [](Self t) -> uint32_t { return getGrid(t).threads; })
      .Case("%ctaid.x", [](Self t) -> uint32_t { return t.block.index; })
      .Case("%nctaid.y", [](Self) -> uint32_t { return 1; })
      .Case("%nctaid.x", [](Self t) -> uint32_t { return getGrid(t).blocks; })
      .Cases({"%cluster_ctarank", "%cluster_ctaid.x"},
             [](Self t) { return t.block.rank; })
      .Cases({"%cluster_nctarank", "%cluster_nctaid.x"},
             [](Self t) -> uint32_t { return getGrid(t).cluster; })
      .Case(
          "%clusterid.x",
          [](Self t) -> uint32_t { return t.block.index / getGrid(t).cluster; })
      .Case("%nclusterid.x",
            [](Self t) -> uint32_t {
              return getGrid(t).blocks / getGrid(t).cluster;
            })
      .Case("%dynamic_smem_size",
            [](Self t) -> uint32_t { return getGrid(t).sharedBytes; })
      .Default(nullptr);
}

/// A kernel that watches the clock decides for itself how long it stays, so its
/// time limit starts again.
static void readClock(Thread &thread, const Operands &operands) {
  auto now = thread.cluster.launch.start = std::chrono::steady_clock::now();
  operands.set(
      0, 0, uint64_t(std::chrono::nanoseconds(now.time_since_epoch()).count()));
}

static Semantics decodeMove(const Statement &statement) {
  if (statement.symbol == "%globaltimer" && statement.hasShape({1}))
    return readClock;
  if (statement.hasShape({1, 1}))
    return [](Thread &, const Operands &operands) {
      operands.set(0, 0, operands.get<uint64_t>(1));
    };
  SpecialRegister read = findSpecialRegister(statement.symbol);
  if (!read || !statement.hasShape({1}))
    return nullptr;
  return [read](Thread &thread, const Operands &operands) {
    operands.set(0, 0, read(thread));
  };
}

static Semantics decodeComparison(const Statement &statement) {
  bool isSigned = statement.has("s32");
  if (!statement.hasShape({1, 1, 1}) || statement.operands.size() != 3 ||
      !(isSigned || statement.has("u32") || statement.has("b32")))
    return nullptr;
  auto isAnyOf = [&](std::initializer_list<StringRef> words) {
    return llvm::any_of(words, [&](StringRef w) { return statement.has(w); });
  };
  bool ifLess = isAnyOf({"ne", "lt", "le", "lo", "ls"});
  bool ifEqual = isAnyOf({"eq", "le", "ge", "ls", "hs"});
  bool ifGreater = isAnyOf({"ne", "gt", "ge", "hi", "hs"});
  return [=](Thread &, const Operands &operands) {
    uint32_t a = operands.get(1), b = operands.get(2);
    bool isLess = isSigned ? int32_t(a) < int32_t(b) : a < b;
    operands.set(0, 0, a == b ? ifEqual : isLess ? ifLess : ifGreater);
  };
}

static Semantics decodeSelect(const Statement &statement) {
  if (!statement.hasShape({1, 1, 1, 1}))
    return nullptr;
  return [](Thread &, const Operands &operands) {
    operands.set(0, 0, operands.get<uint64_t>(operands.get(3) ? 1 : 2));
  };
}

static Semantics decodePermute(const Statement &statement) {
  if (!statement.hasShape({1, 1, 1, 1}) ||
      (statement.mnemonic != "prmt" && statement.mnemonic != "prmt.b32"))
    return nullptr;
  return [](Thread &, const Operands &operands) {
    uint64_t bytes = uint64_t(operands.get(2)) << 32 | operands.get(1);
    uint32_t result = 0;
    for (unsigned i = 0; i < 4; ++i) {
      unsigned selector = operands.get(3) >> 4 * i;
      int8_t byte = bytes >> 8 * (selector & 7);
      result |= uint32_t(uint8_t(selector & 8 ? byte >> 7 : byte)) << 8 * i;
    }
    operands.set(0, 0, result);
  };
}

/// Bit `4a + 2b + c` of the last operand is the result for the bits a, b and c.
static Semantics decodeLogic(const Statement &statement) {
  if (!statement.hasShape({1, 1, 1, 1, 1}) || statement.mnemonic != "lop3.b32")
    return nullptr;
  return [](Thread &, const Operands &operands) {
    uint32_t a = operands.get(1), b = operands.get(2), c = operands.get(3);
    uint32_t result = 0;
    for (unsigned row = 0; row < 8; ++row)
      if (operands.get(4) >> row & 1)
        result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    operands.set(0, 0, result);
  };
}

static float flushSubnormal(float x) {
  return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0f, x) : x;
}

/// An approximation is taken to be as good as the host's own function.
template <float (*function)(float)>
static Semantics decodeUnary(const Statement &statement) {
  if (!statement.hasShape({1, 1}) || !statement.has("f32") ||
      !(statement.has("approx") || statement.has("rn")))
    return nullptr;
  return [flushes = statement.has("ftz")](Thread &, const Operands &operands) {
    float x = operands.get<float>(1);
    operands.set(0, 0,
                 flushes ? flushSubnormal(function(flushSubnormal(x)))
                         : function(x));
  };
}

static float reciprocal(float x) { return 1 / x; }
static float inverseRoot(float x) { return 1 / std::sqrt(x); }

static Semantics decodeDivision(const Statement &statement) {
  bool isApproximate = statement.has("approx");
  if (!statement.hasShape({1, 1, 1}) ||
      !(isApproximate || statement.has("full") ||
        (statement.has("rn") && statement.has("f32"))))
    return nullptr;
  bool flushes = statement.has("ftz");
  return [=](Thread &, const Operands &operands) {
    auto flush = [&](float x) { return flushes ? flushSubnormal(x) : x; };
    float a = flush(operands.get<float>(1)), b = flush(operands.get<float>(2));
    // `div.approx` takes a divisor beyond 2^126 for infinity.
    if (isApproximate && std::abs(b) > 0x1p126f)
      b *= INFINITY;
    operands.set(0, 0, flush(a / b));
  };
}

static Semantics decodeRoundToTFloat32(const Statement &statement) {
  bool tiesAway = statement.has("rna");
  if (!statement.hasShape({1, 1}) || !(tiesAway || statement.has("rn")))
    return nullptr;
  return [=](Thread &, const Operands &operands) {
    constexpr uint32_t unit = 1 << 13;
    uint32_t bits = operands.get(1);
    uint32_t half = unit / 2 - !(tiesAway || bits & unit);
    operands.set(0, 0,
                 std::isnan(operands.get<float>(1)) ? 0x7fffe000
                                                    : (bits + half) & -unit);
  };
}

static std::optional<ElementType> findFloatType(StringRef word) {
  return llvm::StringSwitch<std::optional<ElementType>>(word)
      .Case("f32", ElementType::Float32)
      .Case("f16x2", ElementType::Float16)
      .Case("bf16x2", ElementType::BFloat16)
      .Case("e4m3x2", ElementType::Float8E4M3FN)
      .Case("e5m2x2", ElementType::Float8E5M2)
      .Default(std::nullopt);
}

/// Converts a pair. Of two `f32` sources, the first makes the upper half.
static Semantics decodeConversion(const Statement &statement) {
  auto [head, fromWord] = StringRef(statement.mnemonic).rsplit('.');
  StringRef toWord = head.rsplit('.').second;
  if (statement.has("relu"))
    return nullptr;
  if (toWord == "tf32" && !statement.has("satfinite"))
    return decodeRoundToTFloat32(statement);

  std::optional<ElementType> to = findFloatType(toWord);
  std::optional<ElementType> from = findFloatType(fromWord);
  bool isPacked = from != ElementType::Float32;
  if (!to || !from || to == ElementType::Float32 || !statement.has("rn") ||
      statement.has("satfinite") != (getByteSize(*to) == 1) ||
      !(isPacked ? statement.hasShape({1, 1}) : statement.hasShape({1, 1, 1})))
    return nullptr;
  return [=](Thread &, const Operands &operands) {
    uint32_t source[] = {operands.get(isPacked ? 1 : 2), operands.get(1)};
    uint32_t result = 0;
    for (int i : {0, 1})
      storeDouble(*to, loadDouble(*from, source, i), &result, i);
    operands.set(0, 0, result);
  };
}

static Semantics decodeSleep(const Statement &) {
  return [](Thread &thread, const Operands &) { thread.yield(); };
}

static Semantics decodeExit(const Statement &) {
  return [](Thread &thread, const Operands &) { thread.exit(); };
}

static Semantics decodeTrap(const Statement &) {
  return [](Thread &thread, const Operands &) { thread.fault("trapped"); };
}

llvm::ArrayRef<Family> emulator::getScalarFamilies() {
  static constexpr Family families[] = {
      {"mov", decodeMove},
      {"setp", decodeComparison},
      {"selp", decodeSelect},
      {"prmt", decodePermute},
      {"lop3", decodeLogic},
      {"ex2", decodeUnary<exp2f>},
      {"lg2", decodeUnary<log2f>},
      {"sin", decodeUnary<sinf>},
      {"cos", decodeUnary<cosf>},
      {"tanh", decodeUnary<tanhf>},
      {"sqrt", decodeUnary<sqrtf>},
      {"rcp", decodeUnary<reciprocal>},
      {"rsqrt", decodeUnary<inverseRoot>},
      {"div", decodeDivision},
      {"cvt", decodeConversion},
      {"exit", decodeExit},
      {"trap", decodeTrap},
      {"nanosleep", decodeSleep},
      {"griddepcontrol", decodeNoOp},
  };
  return families;
}
