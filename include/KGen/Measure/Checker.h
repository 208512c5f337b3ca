// Judges a program's outputs by the reference.

#ifndef KGEN_MEASURE_CHECKER_H
#define KGEN_MEASURE_CHECKER_H

#include "KGen/Measure/Compare.h"
#include "KGen/Measure/Reference.h"

namespace kgen {

/// In order of severity.
enum class Verdict { Right, Inconclusive, Wrong };

struct OutputCheck {
  std::string name;
  int64_t elements = 0;
  double tolerance = 0;
  Comparison comparison;
  /// Why the output is wrong, or empty.
  std::string fault;

  bool isSampled() const { return comparison.checked < elements; }
  Verdict getVerdict() const;
};

/// Evaluates the reference once, however many programs it judges.
class Checker {
public:
  /// The bytes of `inputs` must outlive the result.
  static llvm::Expected<Checker> create(mlir::ModuleOp fixed,
                                        Reference reference,
                                        llvm::ArrayRef<TensorView> inputs);

  llvm::Expected<std::vector<OutputCheck>>
  check(llvm::ArrayRef<TensorView> outputs);

  /// For outputs that were not computed by KGen's rules of rounding.
  void scaleTolerances(double factor) {
    for (double &tolerance : tolerances)
      tolerance *= factor;
  }

private:
  explicit Checker(Reference reference) : reference(std::move(reference)) {}

  /// The reference's results for one outcome of the scatters' races.
  struct Evidence {
    /// As `Reference::evaluate` takes them.
    llvm::ArrayRef<TensorView> winners;
    std::vector<HostTensor> wanted;
    /// The `Witnesses`, which are evaluated only once they are needed.
    std::vector<HostTensor> plain, up, down, permitted;
  };

  llvm::Error evaluateWanted(Evidence &evidence);
  llvm::Error evaluateOnce(std::vector<HostTensor> &witness,
                           Reference::Precision precision, double direction,
                           const Evidence &evidence);
  llvm::Expected<Comparison> compareOutput(size_t index, const TensorView &got,
                                           Evidence &evidence);
  llvm::Expected<OutputCheck>
  checkOutput(size_t index, const TensorView &output, Evidence &evidence);
  llvm::Expected<std::vector<OutputCheck>>
  checkAll(llvm::ArrayRef<TensorView> outputs, Evidence &evidence);

  Reference reference;
  std::vector<TensorView> inputs;
  std::vector<double> tolerances;
  Evidence usual;
};

} // namespace kgen

#endif // KGEN_MEASURE_CHECKER_H
