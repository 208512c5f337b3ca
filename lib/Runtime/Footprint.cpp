#include "KGen/Runtime/Footprint.h"

#include "llvm/Support/MathExtras.h"
#include <map>
#include <numeric>

using namespace llvm;

namespace kgen {

Expected<Footprint> Footprint::get(const TensorSpec &spec, Address address,
                                   ArrayRef<int64_t> axes) {
  Footprint result{address, getByteSize(spec.type), {}, {}};
  if (Error error = spec.getShape(axes).moveInto(result.shape))
    return error;
  result.strides.resize(result.shape.size());
  int64_t dense = 1;
  for (size_t dim = result.shape.size(); dim-- > 0;) {
    int64_t stride = dense;
    if (!spec.strides.empty())
      if (Error error = spec.strides[dim].evaluate(axes).moveInto(stride))
        return error;
    result.strides[dim] = stride * result.elementBytes;
    dense *= result.shape[dim];
  }
  return result;
}

Extent Footprint::getExtent() const {
  if (is_contained(shape, 0))
    return {address, 0};
  Extent extent{address, elementBytes};
  for (auto [size, stride] : zip_equal(shape, strides)) {
    extent.address += std::min<int64_t>((size - 1) * stride, 0);
    extent.bytes += (size - 1) * std::abs(stride);
  }
  return extent;
}

namespace {

/// Decides whether bounded multiples of some strides can add up to a total.
class Sums {
public:
  void add(int64_t stride, int64_t most) {
    if (stride > 0 && most > 0)
      terms[stride] += most;
  }
  bool mayReach(int64_t total) { return mayReach(terms.begin(), total); }

private:
  /// The most of each stride, the longest first.
  using Terms = std::map<int64_t, int64_t, std::greater<>>;

  bool mayReach(Terms::const_iterator term, int64_t total) {
    if (term == terms.end())
      return total == 0;
    auto [stride, most] = *term++;
    int64_t rest = 0, divisor = stride;
    for (auto [shorter, count] : make_range(term, terms.cend())) {
      rest += shorter * count;
      divisor = std::gcd(divisor, shorter);
    }
    if (total % divisor != 0)
      return false;
    for (int64_t count =
             std::max<int64_t>(divideCeilSigned(total - rest, stride), 0);
         count <= std::min(most, total / stride); ++count)
      if (--steps < 0 || mayReach(term, total - count * stride))
        return true;
    return false;
  }

  Terms terms;
  int64_t steps = 1 << 16;
};

} // namespace

/// One walks up from its lowest byte and the other down from its highest, so
/// they meet if their steps can add up to the distance between those.
bool Footprint::overlaps(const Footprint &other) const {
  Extent own = getExtent(), others = other.getExtent();
  if (!own.overlaps(others))
    return false;
  Sums sums;
  for (const Footprint *each : {this, &other}) {
    sums.add(1, each->elementBytes - 1);
    for (auto [size, stride] : zip_equal(each->shape, each->strides))
      sums.add(std::abs(stride), size - 1);
  }
  return sums.mayReach(
      static_cast<int64_t>(others.address + others.bytes - 1 - own.address));
}

} // namespace kgen
