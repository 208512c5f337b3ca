// The work on one kernel, as the parent process leads it.

#ifndef KGEN_LIFT_SESSION_H
#define KGEN_LIFT_SESSION_H

#include "KGen/Lift/Lift.h"
#include "Run/Child.h"

namespace kgen::lift {

class Session {
public:
  Session(const LiftOptions &options, const TuneOptions &run)
      : options(options), run(run), child(run.isInterrupted) {}

  llvm::Expected<Analysis> analyze(const CudaSource &source, bool lifts);

  /// Reads the user's kernel into `analysis`.
  llvm::Error open(bool lifts);

  /// Finds a definition that agrees with the kernel. `isFinal` tells a failure
  /// after which tuning the source makes no sense either.
  llvm::Error findDefinition(Outcome &outcome, bool &isFinal);

  /// A request about the user's kernel.
  Request makeRequest(Request::Task task, llvm::StringRef definition,
                      const Sizes &sizes) const;

  /// The trial sizes at which the user's kernel runs cleanly on its interface.
  llvm::Expected<std::vector<Sizes>> findSoundSizes();

  void say(const llvm::Twine &line) const;

  const LiftOptions &options;
  const TuneOptions &run;
  Child child;
  Analysis analysis;

private:
  llvm::Error compare(llvm::StringRef definition, llvm::ArrayRef<Sizes> trials,
                      Outcome &outcome);
  llvm::Error askModel(Outcome &outcome);
};

/// `session` must be open without lifting.
llvm::Error tuneSource(Session &session, TunedKernel &result);

/// As in "M=8 N=16".
std::string describe(const Sizes &sizes);

} // namespace kgen::lift

#endif // KGEN_LIFT_SESSION_H
