// A compiled operator for a GPU, with all that is needed to run it elsewhere.

#ifndef KGEN_RUNTIME_PROGRAMFILE_H
#define KGEN_RUNTIME_PROGRAMFILE_H

#include "KGen/Runtime/Plan.h"

namespace kgen {

/// Two sizes that the code takes to be equal.
struct SizeRule {
  Size lhs, rhs;
  /// What to say if they are not.
  std::string complaint;
};

struct ProgramFile {
  /// Refuses what is damaged, or was written in another format.
  static llvm::Expected<ProgramFile> read(llvm::StringRef bytes);
  std::string write() const;

  /// Refuses sizes of the dynamic axes that the definition would.
  llvm::Error check(llvm::ArrayRef<int64_t> axes) const;

  std::string name;
  Plan plan;
  std::vector<int64_t> defaultAxes;
  std::vector<SizeRule> rules;

  /// Such as 90 for an H100. The cubin suits only that generation.
  int computeCapability = 0;
  /// Blocks that wait for one another need so many multiprocessors.
  int64_t leastMultiprocessors = 0;
  std::string cubin;
  /// For later generations; empty if the code uses what they lack.
  std::string ptx;
};

} // namespace kgen

#endif // KGEN_RUNTIME_PROGRAMFILE_H
