#include "KGen/Dialect/Accel/IR/AccelOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::kgen::accel;

#include "KGen/Dialect/Accel/IR/AccelDialect.cpp.inc"

#define GET_OP_CLASSES
#include "KGen/Dialect/Accel/IR/AccelOps.cpp.inc"

void AccelDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "KGen/Dialect/Accel/IR/AccelOps.cpp.inc"
      >();
}

static LogicalResult verifyView(ProductOp op, StringRef name, Value tensor,
                                StridedLayoutAttr view) {
  if (!view || view.getStrides().size() != op.getRanges().size())
    return op.emitOpError() << "needs " << op.getRanges().size()
                            << " strides for '" << name << "'";
  __int128 first = view.getOffset(), last = first;
  for (auto [stride, range] : llvm::zip(view.getStrides(), op.getRanges()))
    (stride < 0 ? first : last) += __int128(stride) * (range - 1);
  if (first < 0 || last >= cast<MemRefType>(tensor.getType()).getNumElements())
    return op.emitOpError() << "reaches outside '" << name << "'";
  return success();
}

LogicalResult ProductOp::verify() {
  if (getRanges().size() < getSums() + 2 || *llvm::min_element(getRanges()) < 1)
    return emitOpError("needs a positive range for m, for n and for each sum");
  return success(
      succeeded(verifyView(*this, "a", getA(), getAView())) &&
      succeeded(verifyView(*this, "b", getB(), getBView())) &&
      succeeded(verifyView(*this, "c", getC(), getCView())) &&
      (!getAddend() || succeeded(verifyView(*this, "addend", getAddend(),
                                            getAddendViewAttr()))));
}

static LogicalResult verifyExtents(auto op) {
  for (auto [valid, extent] : llvm::zip(op.getValid(), op.getExtents()))
    if (extent < 1 || valid < 0 || valid > extent)
      return op.emitOpError() << "needs positive extents and a valid part "
                                 "inside them, but has "
                              << valid << " of " << extent;
  return success();
}

LogicalResult LoadOp::verify() { return verifyExtents(*this); }
LogicalResult StoreOp::verify() { return verifyExtents(*this); }
LogicalResult HostCopyOp::verify() { return verifyExtents(*this); }
