// Evaluates a definition by plain loops, whole or at a sample of its outputs.

#ifndef KGEN_MEASURE_REFERENCE_H
#define KGEN_MEASURE_REFERENCE_H

#include "KGen/Compiler/Compiler.h"
#include "KGen/Measure/HostTensor.h"

#include <map>

namespace kgen {

/// Compiles a fixed definition into the naive baseline: plain loops in the
/// definition's own types.
llvm::Expected<mlir::kgen::Program>
compileNaive(mlir::ModuleOp fixed, const mlir::kgen::CompileOptions &options);

/// Roughly how long plain loops take on `device`.
Device::Seconds estimatePlainTime(mlir::ModuleOp isolated,
                                  const Device &device);

/// How long to wait for a kernel before saying that it hangs.
Device::Seconds getTimeout(Device::Seconds plainTime);

struct ReferenceLimits {
  /// A full evaluation that would take longer, or need more, is sampled.
  Device::Seconds time{10};
  double bytes = 4e9;
};

class Reference {
public:
  /// The sample, if one is needed, follows `seed`. Fails if even the smallest
  /// does not fit. `device` must outlive the result.
  static llvm::Expected<Reference> create(mlir::ModuleOp fixed, Device &device,
                                          const ReferenceLimits &limits,
                                          uint64_t seed);

  enum class Precision {
    /// Floats are computed in float64, and outputs of any float type come as
    /// float64, unrounded.
    Float64,
    /// The same, but a contraction rounds its computed operand and spreads NaN,
    /// wherever a compiler may.
    Permitted,
    /// As the naive baseline computes and stores.
    Plain
  };

  /// In the results, a sampled dimension holds only the sample's positions.
  /// Each value that the compiler may compute inexactly is moved by about
  /// `nudgeShare` of its size. `winners` is empty, or a program's outputs: of
  /// the writers that race for an element, the one nearest to that then wins.
  llvm::Expected<std::vector<HostTensor>>
  evaluate(Precision precision, llvm::ArrayRef<TensorView> inputs,
           double nudgeShare = 0,
           llvm::ArrayRef<TensorView> winners = {}) const;

  /// Whether a scatter may assign several elements to one place.
  bool hasRaces() const;

  /// The indices, in an output of shape `whole`, of the element at `position`
  /// of the result `part`.
  Shape locate(const TensorView &part, int64_t position,
               llvm::ArrayRef<int64_t> whole) const;

private:
  explicit Reference(Device &device) : device(&device) {}

  Device *device;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// The arguments that sampling added, and which of them lists each size.
  std::vector<HostTensor> samples;
  std::map<int64_t, size_t> sampleBySize;
};

} // namespace kgen

#endif // KGEN_MEASURE_REFERENCE_H
