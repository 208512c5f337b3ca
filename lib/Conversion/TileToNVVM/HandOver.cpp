// Partial sums pass from a warp to the same warp of another block, so they are
// stored in the order of its registers, and each warp has a flag of its own.

#include "Lowerings.h"
#include "Widths.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// Workspace starts with any contents, and clearing the flags would take a
/// launch. So a raised flag is 64 arbitrary bits, and its reader lowers it.
constexpr int64_t kRaised = 0x5D1E'93A7'C40B'68F3;

constexpr int64_t kVector = 4;
constexpr StringLiteral kScope = "device";

/// The element `index` of a row of a matrix in global memory.
static Value locate(Value matrix, Value row, Integer index, Thread &thread) {
  const Memory &memory = thread.memories.at(matrix);
  return LLVM::GEPOp::create(
      thread.builder, memory.pointer.getType(), getElementTypeOrSelf(matrix),
      memory.pointer,
      Value(thread.getScalar(row) * memory.sizes.back() + index.to(64)));
}

template <typename Op>
static Value locateFlag(Op op, Thread &thread) {
  return locate(op.getFlags(), op.getSlot(),
                thread.getId() % thread.teamSize / kWarpSize, thread);
}

/// The vector that holds this thread's registers from `first` on.
template <typename Op>
static Value locateVector(Op op, int64_t first, Thread &thread) {
  Value own = locate(op.getPartials(), op.getSlot(),
                     thread.getId() % thread.teamSize * kVector, thread);
  return LLVM::GEPOp::create(thread.builder, own.getType(),
                             getElementTypeOrSelf(op.getPartials()), own,
                             Value(thread.i32(first * thread.teamSize)));
}

static void setFlag(Value flag, int64_t value, LLVM::AtomicOrdering ordering,
                    Thread &thread) {
  NVVM::SyncWarpOp::create(thread.builder, thread.i32(-1));
  thread.when(thread.getLane().equals(0), [&] {
    auto store = LLVM::StoreOp::create(
        thread.builder, Integer(thread.builder, value), flag, sizeof(int64_t));
    store.setOrdering(ordering);
    store.setSyncscope(kScope);
  });
}

static void awaitFlag(Value flag, Thread &thread) {
  ImplicitLocOpBuilder &builder = thread.builder;
  auto poll = [&](OpBuilder &, Location, ValueRange) {
    auto load = LLVM::LoadOp::create(builder, builder.getI64Type(), flag,
                                     sizeof(int64_t));
    load.setOrdering(LLVM::AtomicOrdering::acquire);
    load.setSyncscope(kScope);
    scf::ConditionOp::create(
        builder, thread.wrap(load).compare(arith::CmpIPredicate::ne, kRaised),
        ValueRange());
  };
  scf::WhileOp::create(builder, TypeRange(), ValueRange(), poll,
                       [&](OpBuilder &, Location, ValueRange) {
                         scf::YieldOp::create(builder);
                       });
}

void tile::lower(HandOverOp op, Thread &thread) {
  SmallVector<Value> sums = thread.flatten(op.getSums());
  for (int64_t first = 0; first < std::ssize(sums); first += kVector)
    LLVM::StoreOp::create(thread.builder,
                          thread.pack(ArrayRef(sums).slice(first, kVector)),
                          locateVector(op, first, thread), kVectorBytes);
  setFlag(locateFlag(op, thread), kRaised, LLVM::AtomicOrdering::release,
          thread);
}

void tile::lower(TakeOverOp op, Thread &thread) {
  ImplicitLocOpBuilder &builder = thread.builder;
  Value flag = locateFlag(op, thread);
  awaitFlag(flag, thread);
  setFlag(flag, 0, LLVM::AtomicOrdering::monotonic, thread);
  SmallVector<Value> sums = thread.flatten(op.getSums());
  for (int64_t first = 0; first < std::ssize(sums); first += kVector) {
    Type type = sums[first].getType();
    Value theirs =
        LLVM::LoadOp::create(builder, VectorType::get(kVector, type),
                             locateVector(op, first, thread), kVectorBytes);
    for (int64_t lane : llvm::seq(kVector)) {
      Value &sum = sums[first + lane];
      Value term = vector::ExtractOp::create(builder, theirs, lane);
      sum = type.isInteger() ? Value(arith::AddIOp::create(builder, sum, term))
                             : arith::AddFOp::create(builder, sum, term);
    }
  }
  thread.unflatten(op.getResults(), sums);
}
