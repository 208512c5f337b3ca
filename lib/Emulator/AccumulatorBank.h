// A wgmma's results must not be seen before their wait, yet its registers may
// be moved anywhere meanwhile. So the values stay here, and each register gets
// a receipt: a signalling NaN that names its value. Arithmetic makes the NaN
// quiet, and then it is redeemed no more.

#ifndef KGEN_EMULATOR_ACCUMULATORBANK_H
#define KGEN_EMULATOR_ACCUMULATORBANK_H

#include "Ptx.h"
#include "llvm/ADT/DenseMap.h"

namespace kgen::emulator {

/// Keeps the latest results of each wgmma statement, or site, of a warpgroup.
/// A `member` is a thread's number in the warpgroup.
class AccumulatorBank {
public:
  unsigned getSite(Thread &thread, const Statement &statement,
                   unsigned registers);

  /// The receipt for register 0 of the site's next execution. Those of the
  /// other registers count up from it.
  uint32_t getNextReceipt(unsigned site) const;

  void deposit(unsigned site, unsigned member, llvm::ArrayRef<float> values);

  /// Makes the next receipts valid, for the warpgroup's wgmma at `position`.
  void finishExecution(unsigned site, size_t position);

  /// Replaces the receipts from the first `completed` wgmmas with their values,
  /// and returns how many there were.
  size_t redeem(Thread &thread, unsigned member,
                llvm::MutableArrayRef<float> registers, size_t completed) const;

private:
  struct Site {
    unsigned registers;
    std::vector<float> values;
    unsigned executions = 0;
    size_t position = 0;
  };

  llvm::ArrayRef<float> findValues(Thread &thread, unsigned member,
                                   uint32_t receipt, size_t completed) const;

  llvm::DenseMap<const Statement *, unsigned> siteNumbers;
  std::vector<Site> sites;
};

} // namespace kgen::emulator

#endif // KGEN_EMULATOR_ACCUMULATORBANK_H
