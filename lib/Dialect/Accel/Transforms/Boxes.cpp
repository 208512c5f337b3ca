#include "Boxes.h"

#include "llvm/ADT/Sequence.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::accel;

/// Each box has its own code. A 7x7 window has 49, and a 3x3x3 one 27.
constexpr size_t mostBoxes = 64;

/// The values below `range` of an `r` for which `0 <= base + stride * r <
/// size`.
static Span findInside(int64_t base, int64_t stride, int64_t size,
                       int64_t range) {
  if (stride < 0)
    return findInside(size - 1 - base, -stride, size, range);
  int64_t start = std::max<int64_t>(llvm::divideCeilSigned(-base, stride), 0);
  int64_t end = std::min(llvm::divideCeilSigned(size - base, stride), range);
  return {start, end - start};
}

namespace {
/// The results along one index that have the same terms along another.
struct Band {
  Span results, terms;
};
} // namespace

/// The longest comes first. `free` is null if only `summed` moves the
/// subscript.
static std::vector<Band> findBands(const Overhang &overhang, Value free,
                                   Value summed) {
  auto getTerms = [&](int64_t position) {
    return findInside(
        overhang.offset + overhang.strides.lookup(free) * position,
        overhang.strides.at(summed), overhang.size, getRange(summed));
  };
  std::vector<Band> bands;
  int64_t range = free ? getRange(free) : 1;
  for (int64_t start = 0; start < range; start += bands.back().results.count) {
    Span terms = getTerms(start);
    if (terms.count < 1 || bands.size() == mostBoxes)
      return {};
    // Both ends of the terms move one way only, so equal ones are adjacent.
    auto rest = llvm::seq(start, range);
    auto end = llvm::partition_point(
        rest, [&](int64_t position) { return getTerms(position) == terms; });
    bands.push_back({{start, end - rest.begin()}, terms});
  }
  std::ranges::sort(bands, {}, [](const Band &band) {
    return std::pair(-band.results.count, band.results.start);
  });
  return bands;
}

std::vector<Box> Box::split(ReduceOp sum, ArrayRef<Overhang> overhangs) {
  std::vector<Box> boxes(1);
  for (const Overhang &overhang : overhangs) {
    Value free, summed;
    for (Value index : llvm::make_first_range(overhang.strides)) {
      Value &role = index.getParentBlock() == sum.getBody() ? summed : free;
      if (std::exchange(role, index) || boxes.front().spans.contains(index))
        return {};
    }
    std::vector<Band> bands;
    if (summed)
      bands = findBands(overhang, free, summed);
    if (bands.empty() || boxes.size() * bands.size() > mostBoxes)
      return {};
    for (const Box &coarse : std::exchange(boxes, {}))
      for (const Band &band : bands) {
        Box &fine = boxes.emplace_back(coarse);
        fine.spans[summed] = band.terms;
        if (free)
          fine.spans[free] = band.results;
      }
  }
  return boxes;
}
