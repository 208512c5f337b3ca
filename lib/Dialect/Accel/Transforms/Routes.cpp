#include "Routes.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace mlir::kgen::accel;

/// A staging tile stays small, even if a call could move a whole tensor. No
/// memory's alignment is more than such a row.
constexpr int64_t mostStagedRows = 16, mostStagedRowBytes = 4096;

/// The dimension of the block along which the host's elements must be adjacent.
static unsigned getLineDim(const DmaIntrinsic &dma) {
  return dma.transposes ? 0 : 1;
}

/// The fewest steps of `bytes` that keep an address aligned.
static int64_t getAlignedCount(int64_t bytes, int64_t alignment) {
  return alignment / std::gcd(bytes, alignment);
}

/// The longest step up to `most` after which the chip's address is aligned.
static int64_t fitToChip(const Transfer &transfer, unsigned dim, int64_t most) {
  if (most >= transfer.extents[dim])
    return transfer.extents[dim];
  int64_t bytes = (dim == 0 ? transfer.pitch : 1) * getByteSize(transfer.type);
  return most - most % getAlignedCount(bytes, transfer.memory->alignment);
}

static bool fitsWhole(const Transfer &transfer, const Extents &shape) {
  return transfer.extents[0] % shape[0] == 0 &&
         transfer.extents[1] % shape[1] == 0;
}

static std::optional<Route> findRoute(const DmaIntrinsic &dma,
                                      const Transfer &transfer) {
  int64_t element = getByteSize(transfer.type);
  auto countAligned = [&](int64_t stride) {
    return getAlignedCount(stride * element, dma.alignment);
  };
  if (countAligned(transfer.divisor) > 1)
    return std::nullopt;

  Extents reach = dma.getReach(transfer.type);
  Route route{&dma, {}, {}};
  unsigned line = getLineDim(dma);
  for (unsigned dim : {line, 1 - line}) {
    int64_t valid = transfer.valid[dim], stride = transfer.strides[dim];
    // The rows of one call run forwards, and do not overlap.
    bool canSpan = dim == line ? stride == 1
                               : countAligned(stride) == 1 &&
                                     stride >= std::min(route.step[line],
                                                        transfer.valid[line]);
    int64_t most = canSpan || valid <= 1 ? reach[dim] : 1;
    int64_t step =
        fitToChip(transfer, dim, dma.fills ? most : std::min(most, valid));
    // Both counts are powers of two, so this keeps the chip's alignment.
    if (step < valid)
      step -= step % countAligned(stride);
    if (step == 0 || (!dma.takesExtents && step != reach[dim]))
      return std::nullopt;
    route.step[dim] = step;
    bool reachesEnd =
        dma.fills || (dma.takesExtents && valid == transfer.extents[dim]);
    route.covered[dim] =
        reachesEnd ? transfer.extents[dim] : valid - valid % step;
  }
  return route;
}

static auto findDmas(const Accelerator &target, const Transfer &transfer) {
  return target.findDmas(transfer.direction, *transfer.memory, transfer.type);
}

bool mlir::kgen::accel::hasFreeExtents(const Accelerator &target,
                                       const Transfer &transfer) {
  return llvm::any_of(findDmas(target, transfer), [](const DmaIntrinsic *dma) {
    return dma->takesExtents;
  });
}

std::optional<Route>
mlir::kgen::accel::findDirectRoute(const Accelerator &target,
                                   const Transfer &transfer) {
  auto rate = [&](const Route &route) {
    return std::tuple(std::min(route.step[0], transfer.valid[0]) *
                          std::min(route.step[1], transfer.valid[1]),
                      route.dma->fills, route.step[0] * route.step[1]);
  };
  std::optional<Route> best;
  for (const DmaIntrinsic *dma : findDmas(target, transfer)) {
    std::optional<Route> route = findRoute(*dma, transfer);
    // Some intrinsic must be able to move what a fixed shape leaves over.
    if (route && (!best || rate(*route) > rate(*best)) &&
        (hasFreeExtents(target, transfer) || fitsWhole(transfer, route->step)))
      best = route;
  }
  return best;
}

std::optional<Route>
mlir::kgen::accel::findStagedRoute(const Accelerator &target,
                                   const Transfer &transfer) {
  std::optional<Route> best;
  for (const DmaIntrinsic *dma : findDmas(target, transfer)) {
    Extents reach = dma->getReach(transfer.type);
    if (dma->takesExtents)
      reach = {
          std::min(reach[0], mostStagedRows),
          std::min(reach[1], mostStagedRowBytes / getByteSize(transfer.type))};
    Extents step = {fitToChip(transfer, 0, reach[0]),
                    fitToChip(transfer, 1, reach[1])};
    if ((dma->takesExtents || fitsWhole(transfer, reach)) &&
        step[0] * step[1] > (best ? best->step[0] * best->step[1] : 0))
      best = {dma, step, transfer.extents};
  }
  return best;
}

Extents mlir::kgen::accel::getPackedStrides(const Route &route,
                                            ElementType type) {
  unsigned line = getLineDim(*route.dma);
  Extents strides = {1, 1};
  strides[1 - line] = int64_t(
      llvm::alignTo(route.step[line],
                    getAlignedCount(getByteSize(type), route.dma->alignment)));
  return strides;
}
