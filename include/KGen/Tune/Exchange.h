// The file that goes back and forth between a machine that can reach a model
// and one that has the GPU.

#ifndef KGEN_TUNE_EXCHANGE_H
#define KGEN_TUNE_EXCHANGE_H

#include "KGen/Tune/Tuner.h"

namespace kgen {

struct Exchange {
  /// As in `Space::getDigest`.
  std::string kernels;
  std::vector<Trial> trials;

  static llvm::Expected<Exchange> read(llvm::StringRef path);

  /// Those that have not been run.
  std::vector<Proposal> getProposals() const;

  /// Takes in a run's trials, and replaces the file whole or not at all.
  llvm::Error update(const TuneResult &result, llvm::StringRef path);
};

} // namespace kgen

#endif // KGEN_TUNE_EXCHANGE_H
