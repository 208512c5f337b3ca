// What is known of a user's kernel once it has been read: all that it takes to
// compile it, launch it and give it operands. It is plain data, which passes
// between processes.

#ifndef KGEN_LIFT_KERNEL_H
#define KGEN_LIFT_KERNEL_H

#include "KGen/Lift/Options.h"
#include "KGen/Runtime/ElementType.h"

#include <array>

namespace kgen::lift {

struct Parameter {
  /// As definitions know it; see `getUsableName`.
  std::string name;
  ElementType type = ElementType::Int32;
  bool isPointer = false, isReadOnly = false;
  /// Not empty for a `__constant__` or `__device__` variable that the host
  /// fills. Those follow the true parameters, and count as pointers.
  std::string symbol = {};
};

/// Size expressions of the axes. Those of the grid and of shared memory may
/// also use the block's, as `blockDim_x` and so on.
struct Geometry {
  std::array<std::string, 3> block{"1", "1", "1"}, grid{"1", "1", "1"};
  std::string sharedBytes = "0";
};

struct Kernel {
  /// As C++ refers to it, with any namespace and template arguments.
  std::string name;
  /// The device code alone, with the user's own headers written out.
  std::string source;
  std::vector<Parameter> parameters;
  Geometry geometry;
  /// Whether it rounds a running sum to 16 bits at every step.
  bool accumulatesNarrowly = false;
};

using Sizes = std::map<std::string, int64_t>;

struct Analysis {
  Kernel kernel;
  /// Empty if the kernel is not lifted, and `obstacle` then says why.
  std::string definition, obstacle;
  /// A definition that has the kernel's axes and tensors and computes nothing.
  /// In it, the kernel updates all that it could write to.
  std::string interface;
  /// Why there is no interface, and why the launch is not known, if so.
  std::string shapeFault, launchFault;
  /// The dimensions of the block that the kernel leaves free.
  std::array<bool, 3> isBlockFree{};
  /// The sizes to work at, and small ones to compare at.
  Sizes sizes;
  std::vector<Sizes> trialSizes;
  std::vector<std::string> notes;
};

/// A C++ name as one that the definition language does not reserve.
std::string getUsableName(llvm::StringRef name);

} // namespace kgen::lift

#endif // KGEN_LIFT_KERNEL_H
