// A definition on a device, ready to check and time any number of programs.

#ifndef KGEN_TUNE_RIG_H
#define KGEN_TUNE_RIG_H

#include "KGen/Frontend/Frontend.h"
#include "KGen/Measure/Checker.h"
#include "KGen/Measure/Timer.h"
#include "KGen/Tune/Tester.h"

#include <set>

namespace kgen {

class Rig {
public:
  using Program = mlir::kgen::Program;

  /// Without `given` inputs, it times on those of `seed`. The device and the
  /// inputs' bytes must outlive the result.
  static llvm::Expected<std::unique_ptr<Rig>>
  create(mlir::ModuleOp definition, Device &device,
         const std::optional<SafetensorsFile> &given, uint64_t seed);

  const Signature &getSignature() const { return sizes.signature; }

  /// The time at the device's limit; 0 if that is unknown.
  double getLimitSeconds() const;
  /// No kernel is this fast.
  double getImpossibleSeconds() const;

  /// The first checks on the inputs that are timed.
  llvm::Error check(const Program &program);
  llvm::Error check(const Program &program, uint64_t seed, Values values);

  llvm::Expected<std::vector<HostTensor>>
  run(const Program &program, llvm::ArrayRef<TensorView> inputs);

  llvm::Expected<std::vector<Timing>>
  time(llvm::ArrayRef<const Program *> programs, int64_t samples);

private:
  /// Inputs, and what their outputs must be.
  struct Case {
    std::vector<HostTensor> generated;
    std::vector<TensorView> inputs;
    std::optional<Checker> checker;
    /// Hashes of outputs that were found right. Many schedules agree bit for
    /// bit, and a hash is far quicker than a comparison.
    std::set<std::vector<uint64_t>> approved;
  };

  Rig(mlir::ModuleOp definition, Device &device);

  llvm::Error draw(Case &test, uint64_t seed, Values values);
  llvm::Error addChecker(Case &test, uint64_t seed);
  llvm::Error judge(const Program &program, Case &test);

  Device &device;
  mlir::OwningOpRef<mlir::ModuleOp> fixed;
  Device::Seconds timeout;
  mlir::kgen::ResolvedSizes sizes;
  Case timed;
  std::map<std::pair<uint64_t, Values>, Case> others;
  std::vector<Operands> rotation;
};

} // namespace kgen

#endif // KGEN_TUNE_RIG_H
