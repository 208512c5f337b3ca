#include "Dealer.h"

using namespace mlir;
using namespace mlir::kgen;

constexpr int64_t kCountless = int64_t{1} << 30;

static int64_t getOrOne(const NamedSizes &sizes, StringAttr dim) {
  return std::max<int64_t>(sizes.lookup(dim), 1);
}

void Dealer::growTile(StringAttr dim, int64_t factor) {
  schedule.tile.try_emplace(dim, 1).first->second *= factor;
}

void Dealer::setVector(StringAttr dim, int64_t width) {
  schedule.threads[dim] = 1;
  schedule.tile[dim] = schedule.vectors[dim] = width;
}

void Dealer::align(StringAttr dim) {
  schedule.align[dim] = schedule.vectors[dim];
}

void Dealer::addThreads(StringAttr dim, int64_t most, int64_t least) {
  int64_t tiles = countTiles(dim);
  int64_t count = std::clamp<int64_t>(most, 1, llvm::PowerOf2Ceil(tiles));
  while (count > least && tiles < 3 * count &&
         llvm::divideCeilSigned(tiles, count) * count * 8 > tiles * 9)
    count /= 2;
  schedule.threads.try_emplace(dim, 1).first->second *= count;
  growTile(dim, count);
}

void Dealer::fillThreads(ArrayRef<StringAttr> dims, int64_t total) {
  for (auto [position, dim] : llvm::enumerate(dims)) {
    // Idle threads are better than none, if no other dimension can take them.
    int64_t wanted = total / countThreads();
    int64_t others = countTiles(dims.drop_front(position + 1));
    addThreads(dim, wanted, /*least=*/wanted / others);
  }
}

void Dealer::addRepeats(ArrayRef<StringAttr> dims, int64_t most) {
  for (StringAttr dim : dims) {
    int64_t tiles = countTiles(dim);
    // Even shares leave the least of the last tile idle.
    int64_t repeats = llvm::divideCeilSigned(
        tiles, llvm::divideCeilSigned(tiles, std::max<int64_t>(most, 1)));
    growTile(dim, repeats);
    most /= repeats;
  }
}

int64_t Dealer::countTiles(ArrayRef<StringAttr> dims) const {
  int64_t count = 1;
  for (StringAttr dim : dims) {
    int64_t covered = std::min(facts->get(dim).size, kCountless);
    if (int64_t multiple = getOrOne(schedule.align, dim); covered % multiple)
      covered += multiple - 1;
    count = std::min(
        count * llvm::divideCeilSigned(covered, getOrOne(schedule.tile, dim)),
        kCountless);
  }
  return count;
}

int64_t Dealer::countThreads() const {
  int64_t count = 1;
  for (int64_t each : llvm::make_second_range(schedule.threads))
    count *= each;
  return count;
}

int64_t Dealer::countElements(ArrayRef<StringAttr> dims) const {
  int64_t count = 1;
  for (StringAttr dim : dims)
    count *= getOrOne(schedule.tile, dim) / getOrOne(schedule.threads, dim);
  return count;
}
