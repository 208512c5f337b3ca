#ifndef KGEN_EMULATOR_INTRINSICS_H
#define KGEN_EMULATOR_INTRINSICS_H

#include "llvm/IR/Function.h"
#include <string>

namespace kgen::emulator {

/// How many registers a call of this return type fills.
unsigned countResults(llvm::Type *type);

/// The inline PTX that an `llvm.nvvm.*` intrinsic stands for. As in an `asm`
/// call, `$i` counts the results and then the arguments.
std::string spellAsPtx(const llvm::Function &intrinsic);

} // namespace kgen::emulator

#endif // KGEN_EMULATOR_INTRINSICS_H
