// A CUDA kernel as its user gives it.

#ifndef KGEN_LIFT_OPTIONS_H
#define KGEN_LIFT_OPTIONS_H

#include "llvm/ADT/StringRef.h"

#include <map>
#include <string>
#include <vector>

namespace kgen {

struct CudaSource {
  /// Messages name this file, and headers are looked for beside it.
  std::string fileName, text;
  /// May be empty if there is only one. A template's has its arguments.
  std::string kernel;
  std::vector<std::string> clangArguments;

  /// The values of size parameters.
  std::map<std::string, int64_t> axes;
  /// What is not to be inferred, as expressions of those and of macros. The
  /// first two have up to three, and a shape has any number, between commas.
  std::string block, grid, sharedBytes;
  std::map<std::string, std::string> shapes;
};

inline bool isCudaFile(llvm::StringRef path) { return path.ends_with(".cu"); }

} // namespace kgen

#endif // KGEN_LIFT_OPTIONS_H
