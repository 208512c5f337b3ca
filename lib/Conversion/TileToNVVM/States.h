// What reductions and scans both do with their states.

#ifndef KGEN_CONVERSION_TILETONVVM_STATES_H
#define KGEN_CONVERSION_TILETONVVM_STATES_H

#include "Thread.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::kgen::tile {

/// A tuple of scalars, such as a value and its position.
using State = SmallVector<Value, 2>;

/// The state that one register of each tile makes up.
State getState(Thread &thread, ValueRange tiles, int64_t number);

/// Defines the tiles by a state for each register.
void setStates(Thread &thread, ValueRange tiles, ArrayRef<State> states);

/// Merges states by the body of a reduction or a scan.
State mergeStates(Thread &thread, Block &combiner, ArrayRef<State> states);

/// Another lane's state. `operand` means what it does for `shfl.sync`.
State shuffleState(Thread &thread, const State &state, NVVM::ShflKind kind,
                   Value operand);

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETONVVM_STATES_H
