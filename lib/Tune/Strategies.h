// The built-in strategies.

#ifndef KGEN_TUNE_STRATEGIES_H
#define KGEN_TUNE_STRATEGIES_H

#include "Advisor.h"

namespace kgen {

std::unique_ptr<Strategy> createSearch();
std::unique_ptr<Strategy> createSweep(uint64_t seed);

std::unique_ptr<Strategy> createAutonomous(Advisor advisor);
std::unique_ptr<Strategy> createOnePrompt(Advisor advisor);
/// With no steps, it has its own.
std::unique_ptr<Strategy> createExplicit(Advisor advisor,
                                         llvm::ArrayRef<std::string> steps);

} // namespace kgen

#endif // KGEN_TUNE_STRATEGIES_H
