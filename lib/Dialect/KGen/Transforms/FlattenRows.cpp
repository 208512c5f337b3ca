// Joins odd rows end to end. Where memory is dense, a kernel that does not care
// where rows end can take them as one, whose vectors are all aligned.

#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"
#include "Reindexer.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_FLATTENROWSPASS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

/// Rows of a multiple of this many elements start at aligned places anyway.
constexpr int64_t kAlignedElements = 16;

static Value getMemory(Operation *op) {
  if (auto read = dyn_cast<ReadOp>(op))
    return read.getSource();
  auto write = dyn_cast<WriteOp>(op);
  return write ? write.getDestination() : Value();
}

/// Whether `op` is an access that uses the iotas just once, as its last
/// subscripts, and over the whole of those dimensions.
static bool endsWith(Operation *op, ArrayRef<IotaOp> iotas) {
  Value memory = getMemory(op);
  if (!memory)
    return false;
  auto type = cast<MemRefType>(memory.getType());
  ArrayRef<int64_t> shape = type.getShape();
  return shape.size() >= iotas.size() &&
         llvm::all_of(llvm::seq(shape.size() - iotas.size() + 1, shape.size()),
                      [&](int64_t dim) { return continuesOuter(type, dim); }) &&
         llvm::all_of(llvm::zip(iotas, shape.take_back(iotas.size()),
                                op->getOperands().take_back(iotas.size())),
                      [&](auto entry) {
                        auto [iota, size, subscript] = entry;
                        return subscript.getDefiningOp() == iota &&
                               size == IotaOp(iota).getExpectedSize() &&
                               llvm::count(op->getOperands(), subscript) == 1;
                      });
}

static bool canFlatten(ArrayRef<IotaOp> iotas) {
  auto fits = [&](Operation *op) { return endsWith(op, iotas); };
  return llvm::all_of(iotas, [&](IotaOp iota) {
    return !iota.getSize() &&
           llvm::all_of(iota->getUsers(), [&](Operation *access) {
             return fits(access) &&
                    llvm::all_of(getMemory(access).getUsers(), fits);
           });
  });
}

static void flatten(KernelOp kernel, ArrayRef<IotaOp> iotas) {
  SmallVector<int64_t> sizes(iotas.size(), 1);
  for (IotaOp iota : iotas)
    sizes.back() *= iota.getExpectedSize();
  for (Operation *access : iotas.back()->getUsers()) {
    Value memory = getMemory(access);
    auto type = cast<MemRefType>(memory.getType());
    auto shape = llvm::to_vector(type.getShape().drop_back(sizes.size()));
    llvm::append_range(shape, sizes);
    memory.setType(type.clone(shape));
  }

  Reindexer reindexer(kernel);
  KernelBuilder &builder = reindexer.getBuilder();
  for (IotaOp iota : reindexer.getOld().getOps<IotaOp>())
    if (!llvm::is_contained(iotas, iota))
      reindexer.keep(iota);
  for (auto [each, size] : llvm::zip(iotas, sizes)) {
    IotaOp iota = each;
    reindexer.substitute(
        iota,
        builder.addDim(iota.getDim(), builder.getI64IntegerAttr(size), size));
  }
  reindexer.rewriteWrites();
}

namespace {
struct FlattenRows : mlir::kgen::impl::FlattenRowsPassBase<FlattenRows> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    auto all = llvm::to_vector(kernel.getOps<IotaOp>());
    if (all.empty() || all.back().getExpectedSize() % kAlignedElements == 0 ||
        !Reindexer::accepts(kernel) || hasReductions(kernel))
      return;
    for (ArrayRef<IotaOp> last = all; last.size() > 1; last = last.drop_front())
      if (canFlatten(last))
        return flatten(kernel, last);
  }
};
} // namespace
