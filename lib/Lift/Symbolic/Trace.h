// Runs one thread of a kernel on symbols. What cannot be modelled is noted and
// passed over, so that even then its accesses show the shapes and the launch.

#ifndef KGEN_LIFT_SYMBOLIC_TRACE_H
#define KGEN_LIFT_SYMBOLIC_TRACE_H

#include "../Cuda/Parser.h"
#include "State.h"

namespace kgen::lift {

/// A parameter that stands for the length of a loop which data decide.
constexpr llvm::StringLiteral dataDependent = "#length";

struct Access {
  std::string array;
  Term subscript;
  /// The conditions around it.
  Terms facts;
  /// How often the loops around it repeat, at most.
  Term repeats = 1;
  bool isStore = false;
};

/// One of a launch's three dimensions.
struct Dimension {
  explicit Dimension(char letter);

  /// The indices `threadIdx` and `blockIdx`, and the one that stands for
  /// `blockIdx * blockDim + threadIdx`.
  Term thread, block, global;
  /// The parameters `blockDim` and `gridDim`.
  Term threads, blocks;
  /// The block's size, if the kernel has a constant in its place.
  Term assumedThreads;
  /// For each of the three indices that a loop strides by, the loop's extent.
  Substitution strided;
};

/// The variables that held each index, in order, for naming it.
using Names = std::vector<std::pair<std::string, Term>>;

struct Trace {
  std::array<Dimension, 3> dimensions{Dimension('x'), Dimension('y'),
                                      Dimension('z')};
  /// What the thread leaves in the kernel's tensors.
  std::vector<Cell> cells;
  /// Those of the tensors, and those of local and shared arrays.
  std::vector<Access> accesses, localAccesses;
  /// The elements of each local or shared array. One of dynamic shared memory
  /// has none, and the size of its elements is `dynamicElementBytes`.
  std::map<std::string, int64_t> arraySizes;
  int64_t dynamicElementBytes = 0;
  /// Why the cells are not the whole truth, each with its place.
  std::vector<std::string> obstacles;
  Names names;
  /// As in `Kernel`.
  bool accumulatesNarrowly = false;
};

Trace trace(const ParsedKernel &parsed);

Sort getSort(ElementType type);

} // namespace kgen::lift

#endif // KGEN_LIFT_SYMBOLIC_TRACE_H
