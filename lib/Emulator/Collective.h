// Instructions that several threads execute as one. Each thread leaves its
// operands and sleeps; the last to come does the work for all.

#ifndef KGEN_EMULATOR_COLLECTIVE_H
#define KGEN_EMULATOR_COLLECTIVE_H

#include "Machine.h"

namespace kgen::emulator {

/// The operands of each participant, by its number in the warp or warpgroup.
using Participants = llvm::ArrayRef<const Operands *>;

/// Calls `action` once the lanes of `mask` have all come or exited. It is given
/// those that came.
void meetLanes(Thread &thread, const Operands &operands, uint32_t mask,
               llvm::function_ref<void(Participants, uint32_t lanes)> action);

/// Calls `action` once all 32 lanes have come.
void meetWarp(Thread &thread, const Operands &operands,
              llvm::function_ref<void(Participants)> action);

/// Calls `action` once all 128 threads have come, and `begin` as soon as one
/// whole warp has.
void meetWarpgroup(Thread &thread, const Operands &operands,
                   llvm::function_ref<void(Participants)> action,
                   llvm::function_ref<void()> begin = nullptr);

} // namespace kgen::emulator

#endif // KGEN_EMULATOR_COLLECTIVE_H
