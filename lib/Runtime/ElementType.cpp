#include "KGen/Runtime/ElementType.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/MathExtras.h"
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

using namespace llvm;

namespace kgen {
namespace {

struct TypeFacts {
  StringLiteral name;
  int64_t bytes;
};

constexpr TypeFacts typeFacts[] = {
    {"float64", 8},       {"float32", 4},     {"float16", 2}, {"bfloat16", 2},
    {"float8_e4m3fn", 1}, {"float8_e5m2", 1}, {"int64", 8},   {"int32", 4},
    {"int16", 2},         {"int8", 1},        {"uint8", 1},   {"bool", 1}};

double powerOfTwo(int exponent) {
  return std::bit_cast<double>(uint64_t(exponent + 1023) << 52);
}

/// A float of 8 or 16 bits. `APFloat` is too slow for whole tensors, and does
/// not saturate.
struct NarrowFloat {
  int exponentBits;
  int mantissaBits;
  /// The bits of the largest finite value.
  uint64_t largest;
  bool hasInfinity;
  bool saturates;

  int minExponent() const { return 2 - (1 << (exponentBits - 1)); }
  uint64_t signBit() const { return 1ULL << (exponentBits + mantissaBits); }

  double decode(uint64_t bits) const {
    double sign = bits & signBit() ? -1 : 1;
    bits &= signBit() - 1;
    if (bits > largest)
      return hasInfinity && bits == largest + 1 ? sign * INFINITY : NAN;
    // Subnormals share the lowest binade's scale, and lack its leading one.
    int binade = std::max(int(bits >> mantissaBits) - 1, 0);
    uint64_t steps = bits - (uint64_t(binade) << mantissaBits);
    return sign * double(steps) *
           powerOfTwo(binade + minExponent() - mantissaBits);
  }

  uint64_t encode(double value) const {
    if (std::isnan(value))
      return signBit() - 1;
    double magnitude = std::min(std::abs(value), 0x1p200);
    int exponent = int(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023;
    exponent = std::max(exponent, minExponent());
    // Rounding up out of a binade carries into the exponent.
    uint64_t bits =
        (uint64_t(exponent - minExponent()) << mantissaBits) +
        std::llrint(magnitude * powerOfTwo(mantissaBits - exponent));
    return std::min(bits, saturates ? largest : largest + 1) |
           (std::signbit(value) ? signBit() : 0);
  }
};

/// In the order of `ElementType`, from `Float16` on.
constexpr NarrowFloat narrowFloats[] = {{5, 10, 0x7bff, true, false},
                                        {8, 7, 0x7f7f, true, false},
                                        {4, 3, 0x7e, false, true},
                                        {5, 2, 0x7b, true, true}};

} // namespace

static const NarrowFloat &getNarrowFloat(ElementType type) {
  return narrowFloats[int(type) - int(ElementType::Float16)];
}

static_assert(endianness::native == endianness::little);

static uint64_t loadBits(ElementType type, const void *data, int64_t index) {
  int64_t bytes = getByteSize(type);
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const char *>(data) + index * bytes, bytes);
  return bits;
}

static void storeBits(ElementType type, uint64_t bits, void *data,
                      int64_t index) {
  int64_t bytes = getByteSize(type);
  std::memcpy(static_cast<char *>(data) + index * bytes, &bits, bytes);
}

static int64_t saturate(ElementType type, double value) {
  if (std::isnan(value))
    return 0;
  int64_t width = 8 * getByteSize(type);
  bool isUnsigned = type == ElementType::UInt8;
  int64_t lowest = isUnsigned ? 0 : minIntN(width);
  int64_t highest = isUnsigned ? UINT8_MAX : maxIntN(width);
  if (value >= double(highest))
    return highest;
  return value <= double(lowest) ? lowest : int64_t(value);
}

static uint64_t encode(ElementType type, double value) {
  if (type == ElementType::Float64)
    return std::bit_cast<uint64_t>(value);
  if (type == ElementType::Float32)
    return std::bit_cast<uint32_t>(float(value));
  if (isFloat(type))
    return getNarrowFloat(type).encode(value);
  return type == ElementType::Bool ? value != 0 : saturate(type, value);
}

StringRef getName(ElementType type) { return typeFacts[int(type)].name; }

std::optional<ElementType> getElementTypeNamed(StringRef name) {
  for (const TypeFacts &facts : typeFacts)
    if (facts.name == name)
      return ElementType(&facts - typeFacts);
  return std::nullopt;
}

int64_t getByteSize(ElementType type) { return typeFacts[int(type)].bytes; }

double loadDouble(ElementType type, const void *data, int64_t index) {
  if (!isFloat(type))
    return double(loadInteger(type, data, index));
  uint64_t bits = loadBits(type, data, index);
  if (type == ElementType::Float64)
    return std::bit_cast<double>(bits);
  if (type == ElementType::Float32)
    return std::bit_cast<float>(uint32_t(bits));
  return getNarrowFloat(type).decode(bits);
}

int64_t loadInteger(ElementType type, const void *data, int64_t index) {
  assert(!isFloat(type) && "a float is read with loadDouble");
  uint64_t bits = loadBits(type, data, index);
  if (type == ElementType::UInt8 || type == ElementType::Bool)
    return int64_t(bits);
  return SignExtend64(bits, 8 * getByteSize(type));
}

void storeDouble(ElementType type, double value, void *data, int64_t index) {
  storeBits(type, encode(type, value), data, index);
}

/// Sets the last bit kept if any is lost, so that rounding again to a narrower
/// float is as good as rounding `value` once.
static double roundToOdd(int64_t value) {
  constexpr int64_t exact = int64_t(1) << 53, lost = 0x7ff;
  bool isInexact = (value > exact || value < -exact) && (value & lost) != 0;
  return double(isInexact ? (value & ~lost) | (lost + 1) : value);
}

void storeInteger(ElementType type, int64_t value, void *data, int64_t index) {
  if (type == ElementType::Float64)
    storeDouble(type, double(value), data, index);
  else if (isFloat(type) || type == ElementType::Bool)
    storeDouble(type, roundToOdd(value), data, index);
  else
    storeBits(type, value, data, index);
}

} // namespace kgen
