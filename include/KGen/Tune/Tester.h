// What a schedule must pass before it may win. Every trial is checked against
// the reference once anyway; a tester adds to that.

#ifndef KGEN_TUNE_TESTER_H
#define KGEN_TUNE_TESTER_H

#include "KGen/Measure/HostTensor.h"

namespace kgen {

enum class Values {
  /// As kgen-run draws them.
  Ordinary,
  /// With zeros of both signs, ties, and tiny and large floats among them.
  Extreme,
  /// With a NaN and both infinities among them.
  NonFinite
};

/// A schedule's kernels, which run in a child process on poisoned buffers. A
/// wrong result, a fault and a hang all fail with `ErrorKind::Wrong`.
class Candidate {
public:
  virtual ~Candidate() = default;

  virtual llvm::StringRef getSchedule() const = 0;
  /// Every size is a constant.
  virtual const Signature &getSignature() const = 0;

  /// Draws inputs, and judges the outputs by the float64 reference.
  virtual llvm::Error check(uint64_t seed, Values values) = 0;

  /// Takes the bytes of each input, in the order of the signature.
  virtual llvm::Expected<std::vector<HostTensor>>
  run(llvm::ArrayRef<llvm::StringRef> inputs) = 0;
};

class Tester {
public:
  virtual ~Tester() = default;

  /// Rejects `candidate` by failing with `ErrorKind::Wrong`. Any other failure
  /// ends the tuning.
  virtual llvm::Error test(Candidate &candidate, Candidate &heuristic) = 0;
};

/// Checks two more seeds, and both kinds of edge values.
std::unique_ptr<Tester> createDefaultTester(uint64_t seed);

} // namespace kgen

#endif // KGEN_TUNE_TESTER_H
