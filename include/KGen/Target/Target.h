// A target is data: passes and schedules ask what it has, never what it is
// called.

#ifndef KGEN_TARGET_TARGET_H
#define KGEN_TARGET_TARGET_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <optional>
#include <string>

namespace mlir::kgen {

struct Target {
  /// As users spell it; for a GPU, also as LLVM and ptxas do.
  llvm::StringRef name;
  bool isGpu = false;
  /// How many blocks run at once, at one for each multiprocessor or CPU core.
  /// Whoever has a device replaces the default with the device's own count.
  int64_t multiprocessors = 1;
  /// The most shared memory that one block may have.
  int64_t sharedBytes = 0;
  bool hasWgmma = false;
  bool hasClusters = false;
  /// Such as 90 for an H100; 0 for the CPU.
  int computeCapability = 0;
  /// The path of a custom accelerator's target file. Empty if it is built in.
  std::string file = {};
};

/// Every built-in target: `cpu`, `sm_90a` and `sm_80`.
llvm::ArrayRef<Target> getTargets();

std::optional<Target> findTarget(llvm::StringRef name);

} // namespace mlir::kgen

#endif // KGEN_TARGET_TARGET_H
