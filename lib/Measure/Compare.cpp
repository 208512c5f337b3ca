#include "KGen/Measure/Compare.h"

#include "llvm/Support/Endian.h"

#include <cmath>
#include <mutex>

using namespace llvm;

namespace kgen {

static double load(const TensorView &tensor, int64_t at) {
  if (tensor.type == ElementType::Float64)
    return support::endian::read<double>(tensor.bytes.data() + 8 * at,
                                         endianness::little);
  return loadDouble(tensor.type, tensor.bytes.data(), at);
}

static double roundTo(ElementType type, double value) {
  uint64_t bits = 0;
  storeDouble(type, value, &bits);
  return loadDouble(type, &bits);
}

namespace {
/// How far each element of an output may be from the reference.
class Bounds {
public:
  Bounds(const TensorView &want, double tolerance);

  double get(int64_t at) const {
    double rms = std::max(rowRms[at / rowLength], wholeRms);
    return tolerance * (std::abs(load(want, at)) + rms);
  }

private:
  const TensorView &want;
  double tolerance;
  int64_t rowLength;
  std::vector<double> rowRms;
  double wholeRms;
};
} // namespace

Bounds::Bounds(const TensorView &want, double tolerance)
    : want(want), tolerance(tolerance),
      rowLength(want.shape.empty() ? 1 : want.shape.back()),
      rowRms(countElements(want) / rowLength) {
  // A chunk takes the rows that start in it. Squares of doubles need the range
  // of a long double.
  forEachChunk(countElements(want), [&](int64_t begin, int64_t end) {
    for (int64_t row = divideCeilSigned(begin, rowLength);
         row * rowLength < end; ++row) {
      long double squares = 0;
      for (int64_t at = row * rowLength; at < (row + 1) * rowLength; ++at)
        if (long double value = load(want, at); std::isfinite(value))
          squares += value * value;
      rowRms[row] = static_cast<double>(std::sqrt(squares / rowLength));
    }
  });
  long double squares = 0;
  for (long double rms : rowRms)
    squares += rms * rms;
  wholeRms = static_cast<double>(std::sqrt(squares / rowRms.size()));
}

static bool isWithin(ElementType type, double got, double want, double bound) {
  if (!std::isfinite(want)) {
    want = roundTo(type, want);
    return got == want || (std::isnan(got) && std::isnan(want));
  }
  if (std::abs(got - want) <= bound)
    return true;
  // The type may have no value inside the bound: it is float8, or overflows, or
  // is subnormal here. Then it is enough to be the rounding of one.
  bool isTooCoarse =
      getByteSize(type) == 1 || std::abs(roundTo(type, want) - want) > bound;
  return isTooCoarse && roundTo(type, want - bound) <= got &&
         got <= roundTo(type, want + bound);
}

static bool isAtNearTie(double got, double want, double bound,
                        const Witnesses &witnesses, int64_t at) {
  if (!witnesses.up)
    return false;
  auto [low, high] =
      std::minmax({want, load(*witnesses.up, at), load(*witnesses.down, at)});
  return high - low > 2 * bound && low - bound <= got && got <= high + bound;
}

/// A NaN that spreads may arrive as an infinity, since it may have been one.
static bool isPermitted(ElementType type, double got, double want, double bound,
                        const Witnesses &witnesses, int64_t at) {
  if (!witnesses.permitted)
    return false;
  double permitted = load(*witnesses.permitted, at);
  return isWithin(type, got, permitted, bound) ||
         (std::isnan(permitted) && std::isfinite(want) && std::isinf(got));
}

namespace {
enum class Outcome { Right, IllConditioned, Wrong };
} // namespace

/// Tallies `judge(position, worst)` over all elements.
template <typename Judge>
static Comparison tally(int64_t count, Judge judge) {
  Comparison total{.checked = count};
  std::mutex mutex;
  forEachChunk(count, [&](int64_t begin, int64_t end) {
    Comparison part;
    for (int64_t at = begin; at < end; ++at) {
      Outcome outcome = judge(at, part.worst);
      part.illConditioned += outcome == Outcome::IllConditioned;
      if (outcome == Outcome::Wrong && part.wrong++ == 0)
        part.firstWrong = at;
    }
    std::scoped_lock lock(mutex);
    total.wrong += part.wrong;
    total.illConditioned += part.illConditioned;
    total.worst = std::max(total.worst, part.worst);
    if (part.firstWrong)
      total.firstWrong =
          std::min(*part.firstWrong, total.firstWrong.value_or(count));
  });
  return total;
}

static Comparison compareIntegers(const TensorView &got, const TensorView &want,
                                  const Witnesses &witnesses) {
  size_t size = getByteSize(got.type);
  return tally(countElements(got), [&](int64_t at, double &) {
    auto isExact = [&](const TensorView &tensor) {
      return tensor.bytes.substr(at * size, size) ==
             want.bytes.substr(at * size, size);
    };
    if (isExact(got))
      return Outcome::Right;
    bool isExcused =
        (witnesses.plain && !isExact(*witnesses.plain)) ||
        (witnesses.permitted &&
         witnesses.permitted->bytes.substr(at * size, size) ==
             got.bytes.substr(at * size, size)) ||
        isAtNearTie(load(got, at), load(want, at), 0, witnesses, at);
    return isExcused ? Outcome::IllConditioned : Outcome::Wrong;
  });
}

/// Whether `got` has one value where the rounded `want` varies by more than
/// rounding errors explain.
static bool isFalselyConstant(const TensorView &got, const TensorView &want,
                              double tolerance) {
  size_t size = getByteSize(got.type);
  if (size == 1 || got.bytes.drop_front(size) != got.bytes.drop_back(size))
    return false;
  double low = INFINITY, high = -INFINITY;
  for (int64_t at = 0, count = countElements(want); at < count; ++at) {
    low = std::min(low, load(want, at));
    high = std::max(high, load(want, at));
  }
  return roundTo(got.type, high) - roundTo(got.type, low) >
         tolerance / 2 * std::max(-low, high);
}

static Comparison compareFloats(const TensorView &got, const TensorView &want,
                                double tolerance, const Witnesses &witnesses) {
  Bounds bounds(want, tolerance);
  Comparison result = tally(countElements(got), [&](int64_t at, double &worst) {
    double value = load(got, at), wanted = load(want, at);
    double bound = bounds.get(at);
    if (isWithin(got.type, value, wanted, bound)) {
      if (double share = std::abs(value - wanted) / bound; share <= 1)
        worst = std::max(worst, share);
      return Outcome::Right;
    }
    if (isPermitted(got.type, value, wanted, bound, witnesses, at) ||
        (std::isfinite(value) &&
         isAtNearTie(value, wanted, bound, witnesses, at)))
      return Outcome::IllConditioned;
    const TensorView *plain = witnesses.plain;
    if (!plain || isWithin(got.type, load(*plain, at), wanted, bound))
      return Outcome::Wrong;
    // No conditioning excuses a NaN or an infinity of the kernel's own making.
    return std::isfinite(value) || !std::isfinite(load(*plain, at))
               ? Outcome::IllConditioned
               : Outcome::Wrong;
  });
  result.isFalselyConstant = result.wrong + result.illConditioned == 0 &&
                             isFalselyConstant(got, want, tolerance);
  return result;
}

Comparison compare(const TensorView &got, const TensorView &want,
                   double tolerance, const Witnesses &witnesses) {
  if (got.bytes.empty())
    return {};
  if (isFloat(got.type))
    return compareFloats(got, want, tolerance, witnesses);
  return compareIntegers(got, want, witnesses);
}

} // namespace kgen
