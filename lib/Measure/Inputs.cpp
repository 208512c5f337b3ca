#include "KGen/Measure/Inputs.h"

#include "Contraction.h"
#include "Distribution.h"

#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>

using namespace llvm;

namespace kgen {

/// A larger tensor picks its floats from this many, which is far faster than
/// drawing and rounding each.
constexpr int64_t paletteSize = 1 << 18;

/// In (0, 1).
static double toUnit(uint64_t bits) {
  return (static_cast<double>(bits >> 12) + 0.5) * 0x1p-52;
}

static double drawFloat(const Distribution &distribution, uint64_t bits) {
  if (const auto *uniform = std::get_if<Uniform>(&distribution))
    return std::lerp(uniform->low, uniform->high, toUnit(bits));
  auto [mean, deviation] = std::get<Normal>(distribution);
  double radius = std::sqrt(-2 * std::log(toUnit(bits)));
  double angle = 2 * std::numbers::pi * toUnit(getRandomBits(bits, 0));
  return mean + deviation * radius * std::cos(angle);
}

static void fillIntegers(HostTensor &tensor, Integers range, uint64_t seed) {
  uint64_t choices = range.high - range.low + 1;
  // Steps that are coprime to the choices visit them all.
  uint64_t start = getRandomBits(seed, 0) % choices;
  uint64_t step = getRandomBits(seed, 1) % choices;
  while (std::gcd(step, choices) != 1)
    ++step;
  char *data = tensor.getData();
  forEachChunk(countElements(tensor), [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) {
      auto offset = static_cast<int64_t>(
          range.areDistinct
              ? (start + static_cast<unsigned __int128>(step) * at) % choices
              : getRandomBits(seed, at) % choices);
      storeInteger(tensor.type, range.low + offset, data, at);
    }
  });
}

template <size_t elementBytes>
static void pickFrom(const char *palette, HostTensor &tensor, uint64_t seed) {
  char *data = tensor.getData();
  forEachChunk(countElements(tensor), [=](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) {
      uint64_t choice = getRandomBits(seed, at) % paletteSize;
      std::memcpy(data + at * elementBytes, palette + choice * elementBytes,
                  elementBytes);
    }
  });
}

static void fillFloats(HostTensor &tensor, const Distribution &distribution,
                       uint64_t seed) {
  auto draw = [&](char *data, int64_t count) {
    for (int64_t at = 0; at < count; ++at)
      storeDouble(tensor.type, drawFloat(distribution, getRandomBits(seed, at)),
                  data, at);
  };
  if (countElements(tensor) <= paletteSize)
    return draw(tensor.getData(), countElements(tensor));

  int64_t elementBytes = getByteSize(tensor.type);
  std::vector<char> palette(paletteSize * elementBytes);
  draw(palette.data(), paletteSize);
  constexpr std::array pickers{pickFrom<1>, pickFrom<2>, pickFrom<4>,
                               pickFrom<8>};
  pickers[Log2_64(elementBytes)](palette.data(), tensor, ~seed);
}

Expected<std::vector<HostTensor>> generateInputs(mlir::ModuleOp fixed,
                                                 const Signature &signature,
                                                 uint64_t seed) {
  std::vector<HostTensor> inputs;
  for (auto [number, spec, argument] :
       enumerate(signature.inputs, getArguments(fixed))) {
    Expected<HostTensor> tensor =
        HostTensor::allocate(spec.name, spec.type, cantFail(spec.getShape({})));
    if (!tensor)
      return tensor.takeError();
    Distribution distribution = chooseDistribution(argument);
    uint64_t ownSeed = getRandomBits(seed, number);
    if (const auto *range = std::get_if<Integers>(&distribution))
      fillIntegers(*tensor, *range, ownSeed);
    else
      fillFloats(*tensor, distribution, ownSeed);
    inputs.push_back(std::move(*tensor));
  }
  return inputs;
}

} // namespace kgen
