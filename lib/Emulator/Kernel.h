#ifndef KGEN_EMULATOR_KERNEL_H
#define KGEN_EMULATOR_KERNEL_H

#include "Ptx.h"
#include <deque>

namespace kgen::emulator {

/// A kernel as host code, with what its attributes demand of a launch.
struct Kernel {
  std::string name;
  /// Runs one thread. Each argument is a word; a tensor map's is its address.
  void (*entry)(Thread *, const uint64_t *arguments) = nullptr;
  /// The code refers to these by address.
  std::deque<Snippet> snippets;
  size_t stackBytes = 0;

  /// For each parameter, whether it is a tensor map.
  std::vector<bool> takesTensorMap;
  std::optional<int64_t> requiredThreads, maxThreads, requiredCluster;
  std::optional<int64_t> maxRegisters, minBlocksPerMultiprocessor;
};

} // namespace kgen::emulator

#endif // KGEN_EMULATOR_KERNEL_H
