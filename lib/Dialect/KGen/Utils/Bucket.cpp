#include "KGen/Dialect/KGen/Utils/Bucket.h"

#include "llvm/Support/MathExtras.h"

using namespace mlir::kgen;

/// They are closest where a product of a few thousand columns takes one or two
/// waves of tiles, since no tile then suits a wide range of rows.
constexpr int64_t kEnds[] = {0,   1,   16,  32,   64,   128,
                             256, 512, 768, 1024, 1536, 2048};

Bucket mlir::kgen::findBucket(int64_t size) {
  int64_t least = 0;
  for (int64_t most : kEnds) {
    if (size <= most)
      return {least, most};
    least = most + 1;
  }
  auto half = static_cast<int64_t>(llvm::PowerOf2Ceil(size) / 2);
  return {half + 1, half > INT64_MAX / 2 ? INT64_MAX : 2 * half};
}
