// The instructions' semantics, written from the PTX manual.

#ifndef KGEN_EMULATOR_INSTRUCTIONS_H
#define KGEN_EMULATOR_INSTRUCTIONS_H

#include "Ptx.h"

namespace kgen::emulator {

struct MBarrier;

/// Gives each statement its semantics, or names one that is unknown.
llvm::Error decode(Snippet &snippet);

void execute(Thread &thread, const Snippet &snippet, uint64_t *frame);

/// One family of instructions. Its decoder returns null for a form that it does
/// not know.
struct Family {
  /// The mnemonic's leading words. An underscore there counts as a dot, since
  /// an intrinsic's name may have either.
  llvm::StringLiteral prefix;
  Semantics (*decode)(const Statement &);
};

/// In each list, a longer prefix comes before one that it starts with.
llvm::ArrayRef<Family> getScalarFamilies();
llvm::ArrayRef<Family> getWarpFamilies();
llvm::ArrayRef<Family> getBarrierFamilies();
llvm::ArrayRef<Family> getCopyFamilies();
llvm::ArrayRef<Family> getMatrixFamilies();

/// For hints, and for fences that one host thread satisfies anyway.
Semantics decodeNoOp(const Statement &);

/// The mbarrier at a shared address. Faults if there is none.
MBarrier &getMBarrier(Thread &thread, uint32_t address);

/// Starts the barrier's next phase if this one lacks nothing.
void advanceIfComplete(Thread &thread, MBarrier &barrier);

} // namespace kgen::emulator

#endif // KGEN_EMULATOR_INSTRUCTIONS_H
