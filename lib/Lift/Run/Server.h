// The child's side: it compiles, runs, compares and times.

#ifndef KGEN_LIFT_RUN_SERVER_H
#define KGEN_LIFT_RUN_SERVER_H

#include "KGen/Measure/Timer.h"
#include "Problem.h"
#include "Request.h"

namespace kgen::lift {

class Server {
public:
  llvm::Expected<Answer> answer(const Request &request);

private:
  /// A problem, and what the original makes of it.
  struct Case {
    Problem problem;
    std::vector<HostTensor> outputs;
    /// What the tolerance is multiplied by, for an original whose runs differ.
    double scatter = 1;
  };

  llvm::Error openDevice(llvm::StringRef name);
  llvm::Expected<Executable> load(const Kernel &kernel, const Problem &problem);
  llvm::Error runOriginal(const Request &request, Case &test);
  llvm::Error measureScatter(const Request &request, Case &test);
  llvm::Expected<Case> createCase(const Request &request);
  llvm::Error time(llvm::ArrayRef<Executable> executables,
                   const Problem &problem, const Request &request,
                   Answer &answer);
  llvm::Error compareWithDefinition(const Request &request, const Case &test,
                                    Answer &answer);
  llvm::Error compareWithOriginal(const Request &request, const Case &test,
                                  Answer &answer);

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  std::unique_ptr<Device> device;
  std::map<std::string, ForeignKernel> compiled;
  /// Those of `Task::Try`, which all have one interface.
  std::map<Sizes, Case> cases;
};

} // namespace kgen::lift

#endif // KGEN_LIFT_RUN_SERVER_H
