// The sizes of a dynamic axis fall into buckets. Each has a program of its own,
// and tuning records of its own.

#ifndef KGEN_DIALECT_KGEN_UTILS_BUCKET_H
#define KGEN_DIALECT_KGEN_UTILS_BUCKET_H

#include <cstdint>

namespace mlir::kgen {

/// A range of sizes, ends included.
struct Bucket {
  int64_t least, most;
};

/// Twelve buckets reach 4,096, and after that each is twice the last.
Bucket findBucket(int64_t size);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_UTILS_BUCKET_H
