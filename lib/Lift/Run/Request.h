// What the child process is asked. A request holds all that it takes, so a
// child that a kernel has killed is simply started again.

#ifndef KGEN_LIFT_RUN_REQUEST_H
#define KGEN_LIFT_RUN_REQUEST_H

#include "../Kernel.h"

namespace kgen::lift {

struct Request {
  enum class Task {
    /// Gives the `Analysis` of `source`.
    Analyze,
    /// Runs `original` and judges it by the definition's reference.
    Compare,
    /// Does that, and times `schedules` and then `original` in turns.
    Race,
    /// Judges the last of `rivals` by `original`, and times them all if
    /// `isTimed`. The definition is only an interface.
    Try
  };
  Task task = Task::Analyze;

  CudaSource source = {};
  bool lifts = true;

  std::string device = {}, definition = {}, inputs = {};
  uint64_t seed = 0;
  double seconds = 0;
  Sizes sizes = {};
  Kernel original = {};
  std::vector<std::string> schedules = {};
  std::vector<Kernel> rivals = {};
  bool isTimed = false;
};

struct Answer {
  Analysis analysis;

  std::string device, target;
  bool isGpu = false;
  /// Every axis, derived ones included, and the same as text.
  Sizes axes;
  std::string sizes;
  /// The launch of the last kernel, as in "4x4 blocks of 16x16 threads".
  std::string launch;
  /// Too few elements are well-conditioned to tell.
  bool isInconclusive = false;
  /// The median time of each, and the width of its samples' middle half.
  std::vector<double> seconds, spreads;
};

} // namespace kgen::lift

#endif // KGEN_LIFT_RUN_REQUEST_H
