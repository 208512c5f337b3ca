// Reading a kernel may take for ever, and running it may crash, so a child
// process does both.

#ifndef KGEN_LIFT_RUN_CHILD_H
#define KGEN_LIFT_RUN_CHILD_H

#include "KGen/Support/Worker.h"
#include "Request.h"

namespace kgen::lift {

class Child {
public:
  explicit Child(StopRequest shouldStop);

  /// A crash, a hang and a disagreement all fail with `ErrorKind::Wrong`.
  llvm::Expected<Answer> ask(const Request &request);

private:
  std::unique_ptr<Worker> worker;
};

} // namespace kgen::lift

#endif // KGEN_LIFT_RUN_CHILD_H
