#include "Contraction.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mlir::kgen::accel;
using llvm::divideCeilSigned;

constexpr std::array<Dim, 3> kDims = {M, N, K};

static SmallVector<int64_t> getSteps(const Contraction &contraction,
                                     const ProductShape &block) {
  SmallVector<int64_t> steps(contraction.ranges.size(), 1);
  for (Dim dim : kDims)
    steps[contraction.getPosition(dim)] = block[dim];
  return steps;
}

static double countBlocks(ArrayRef<int64_t> ranges, ArrayRef<int64_t> steps) {
  double count = 1;
  for (auto [range, step] : llvm::zip_equal(ranges, steps))
    count *= double(divideCeilSigned(range, step));
  return count;
}

double Contraction::countMatrixCalls() const {
  return countBlocks(ranges, getSteps(*this, matrix->shape));
}

static bool varies(const Contraction &contraction, Role role,
                   unsigned position) {
  return contraction.views[role].strides[position] != 0 ||
         llvm::is_contained(contraction.getPositions(role), position);
}

unsigned Blocking::getDepth(const Contraction &contraction, Role role) const {
  unsigned depth = 0;
  for (auto [level, position] : llvm::enumerate(order))
    if (varies(contraction, role, position) &&
        steps[position] < contraction.ranges[position])
      depth = level + 1;
  return depth;
}

static double countLoadedBytes(const Contraction &contraction,
                               const Blocking &blocking, Role role) {
  auto bytes = double(getByteSize(contraction.matrix->operands[role].type));
  unsigned depth = blocking.getDepth(contraction, role);
  for (auto [level, position] : llvm::enumerate(blocking.order)) {
    int64_t range = contraction.ranges[position];
    if (varies(contraction, role, position))
      bytes *= double(range);
    else if (level < depth)
      bytes *= double(divideCeilSigned(range, blocking.steps[position]));
  }
  return bytes;
}

/// Ascending sizes of blocks that share a range out evenly, each a multiple of
/// `unit`; and last the whole range, which need only be a multiple of `least`.
static SmallVector<int64_t> listSizes(int64_t range, int64_t least,
                                      int64_t unit) {
  SmallVector<int64_t> sizes;
  int64_t units = divideCeilSigned(range, unit);
  // Past 64, every count would take long to try, and gain little.
  for (int64_t count = 1; count < units;
       count += divideCeilSigned(int64_t(llvm::bit_floor<uint64_t>(count)), 32))
    sizes.push_back(divideCeilSigned(units, divideCeilSigned(units, count)) *
                    unit);
  sizes.push_back(divideCeilSigned(range, least) * least);
  sizes.erase(llvm::unique(sizes), sizes.end());
  return sizes;
}

/// The steps that leave each block as well aligned on the host as the first.
static ProductShape getAlignedUnits(const Accelerator &target,
                                    const Contraction &contraction) {
  ProductShape units = target.getLeastBlock(*contraction.matrix);
  for (Role role : kRoles) {
    const MatrixIntrinsic::Operand &operand =
        contraction.matrix->operands[role];
    for (const DmaIntrinsic *dma :
         target.findDmas(role == C ? Direction::Store : Direction::Load,
                         *target.findMemory(operand.memory), operand.type))
      for (Dim dim : kDims)
        if (contraction.views[role].strides[contraction.getPosition(dim)] == 1)
          units[dim] =
              std::lcm(units[dim], divideCeilSigned(dma->alignment,
                                                    getByteSize(operand.type)));
  }
  return units;
}

static std::optional<Blocking> search(const Accelerator &target,
                                      const Contraction &contraction,
                                      const ProductShape &units) {
  const MatrixIntrinsic &matrix = *contraction.matrix;
  ProductShape least = target.getLeastBlock(matrix);
  std::array<SmallVector<int64_t>, 3> sizes;
  for (Dim dim : kDims)
    sizes[dim] = listSizes(contraction.ranges[contraction.getPosition(dim)],
                           least[dim], units[dim]);

  std::optional<Blocking> best;
  std::pair<double, double> cheapest = {INFINITY, INFINITY};
  auto consider = [&](const ProductShape &block) {
    Blocking blocking{
        llvm::to_vector(llvm::seq<unsigned>(contraction.ranges.size())),
        getSteps(contraction, block), target.layOut(matrix, block).addresses};
    for ([[maybe_unused]] Dim outer : {M, N}) {
      std::pair cost(countLoadedBytes(contraction, blocking, A) +
                         countLoadedBytes(contraction, blocking, B),
                     countBlocks(contraction.ranges, blocking.steps));
      if (cost < cheapest)
        std::tie(best, cheapest) = std::pair(blocking, cost);
      std::swap(blocking.order[contraction.getPosition(M)],
                blocking.order[contraction.getPosition(N)]);
    }
  };
  for (int64_t m : sizes[M])
    for (int64_t n : sizes[N]) {
      // A longer k never loads more.
      auto *tooLong = llvm::partition_point(sizes[K], [&](int64_t k) {
        return !target.layOut(matrix, {m, n, k}).tooSmall;
      });
      if (tooLong == sizes[K].begin())
        break;
      consider({m, n, *std::prev(tooLong)});
    }
  return best;
}

Blocking Blocking::choose(const Accelerator &target,
                          const Contraction &contraction) {
  if (auto aligned =
          search(target, contraction, getAlignedUnits(target, contraction)))
    return *aligned;
  // A target file is accepted only if its least block fits.
  return search(target, contraction, target.getLeastBlock(*contraction.matrix))
      .value_or(Blocking());
}
