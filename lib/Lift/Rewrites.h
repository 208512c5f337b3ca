// What a model is asked when it is to rewrite a kernel, and how it answers.

#ifndef KGEN_LIFT_REWRITES_H
#define KGEN_LIFT_REWRITES_H

#include "KGen/Tune/Tuner.h"
#include "Kernel.h"

namespace kgen::lift {

/// Shows the trials so far, and the best one's source.
Chat askForRewrite(const TuneResult &tuning, const Sizes &sizes);

/// Replaces the kernel's source and geometry, and gives the description.
llvm::Expected<std::string> readRewrite(llvm::StringRef reply, Kernel &kernel);

} // namespace kgen::lift

#endif // KGEN_LIFT_REWRITES_H
