#include "AccumulatorBank.h"
#include "Machine.h"
#include <bit>

using namespace kgen::emulator;

/// A receipt's digits, major first: the mark, the execution, the site and the
/// register. As an integer, the mark is near the end of the range.
constexpr uint32_t signallingNaN = 0x7fa00000;
constexpr uint32_t maxExecutions = 16, maxSites = 1024, maxRegisters = 128;

unsigned AccumulatorBank::getSite(Thread &thread, const Statement &statement,
                                  unsigned registers) {
  auto [entry, isNew] = siteNumbers.try_emplace(&statement, sites.size());
  if (entry->second == maxSites)
    thread.fault("the emulator follows at most {0} wgmma statements", maxSites);
  if (isNew)
    sites.push_back({registers, std::vector<float>(warpgroupSize * registers)});
  return entry->second;
}

uint32_t AccumulatorBank::getNextReceipt(unsigned site) const {
  uint32_t execution = (sites[site].executions + 1) % maxExecutions;
  return signallingNaN + (execution * maxSites + site) * maxRegisters;
}

void AccumulatorBank::deposit(unsigned site, unsigned member,
                              llvm::ArrayRef<float> values) {
  llvm::copy(values, &sites[site].values[member * values.size()]);
}

void AccumulatorBank::finishExecution(unsigned site, size_t position) {
  ++sites[site].executions;
  sites[site].position = position;
}

/// All of the member's results from the wgmma that `receipt` names, or none.
llvm::ArrayRef<float> AccumulatorBank::findValues(Thread &thread,
                                                  unsigned member,
                                                  uint32_t receipt,
                                                  size_t completed) const {
  uint32_t digits = (receipt - signallingNaN) / maxRegisters;
  uint32_t execution = digits / maxSites, number = digits % maxSites;
  if (execution >= maxExecutions || number >= sites.size())
    return {};
  const Site &site = sites[number];
  if (execution != site.executions % maxExecutions)
    thread.fault("uses an accumulator that no wait has carried, and whose "
                 "wgmma has run again since");
  if (site.position >= completed)
    return {};
  return llvm::ArrayRef(site.values)
      .slice(member * site.registers, site.registers);
}

size_t AccumulatorBank::redeem(Thread &thread, unsigned member,
                               llvm::MutableArrayRef<float> registers,
                               size_t completed) const {
  size_t redeemed = 0;
  // Neighbouring registers mostly come from the same wgmma.
  uint32_t issuer = 0;
  llvm::ArrayRef<float> values;
  for (float &value : registers) {
    auto receipt = std::bit_cast<uint32_t>(value);
    if (receipt / maxRegisters != issuer) {
      issuer = receipt / maxRegisters;
      values = findValues(thread, member, receipt, completed);
    }
    if (receipt % maxRegisters < values.size()) {
      value = values[receipt % maxRegisters];
      ++redeemed;
    }
  }
  return redeemed;
}
