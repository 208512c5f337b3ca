// What each kind of the page's jobs does: a few runs of the other tools, whose
// reports go into the job's record as they come.

#ifndef KGEN_SERVE_FLOWS_H
#define KGEN_SERVE_FLOWS_H

#include "Jobs.h"
#include "Request.h"

namespace kgen::serve {

class Flows {
public:
  explicit Flows(const ServeOptions &options) : options(options) {}

  /// Checks a request for a job of some kind, and gives its work.
  llvm::Expected<Jobs::Work> prepare(llvm::StringRef kind,
                                     const llvm::json::Value &request);

  /// The GPU's name or why there is none, and the model's name.
  llvm::json::Object describeMachine();

  /// Compiles a run's definition, with the schedule that ran, as far as
  /// `stage`.
  llvm::Expected<std::string> emit(const Job &job, llvm::StringRef stage,
                                   const Watch &watch) const;

private:
  llvm::Error search(const Request &, Job &, const Watch &);
  llvm::Error write(const Request &, Job &, const Watch &);
  llvm::Error lift(const Request &, Job &, const Watch &);
  llvm::Error check(const Request &, Job &, const Watch &);
  llvm::Error run(const Request &, Job &, const Watch &);

  llvm::Error tune(const Request &, Job &, const Watch &);

  const ServeOptions &options;
  std::once_flag machineFlag;
  llvm::json::Object machine;
};

} // namespace kgen::serve

#endif // KGEN_SERVE_FLOWS_H
