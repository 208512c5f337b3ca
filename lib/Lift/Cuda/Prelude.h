// The declarations that stand in for headers.

#ifndef KGEN_LIFT_CUDA_PRELUDE_H
#define KGEN_LIFT_CUDA_PRELUDE_H

#include <string>

namespace kgen::lift {

/// For libclang, and for the host's compiler.
std::string getPrelude();

/// For NVRTC, which has CUDA's own declarations built in.
std::string getStandardPrelude();

} // namespace kgen::lift

#endif // KGEN_LIFT_CUDA_PRELUDE_H
