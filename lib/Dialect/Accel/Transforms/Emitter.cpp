#include "Emitter.h"

#include "KGen/Conversion/Names.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numeric>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::accel;

FailureOr<Accelerator> accel::loadTarget(Operation *root, StringRef path) {
  if (path.empty())
    return emitError(root->getLoc(), "the pass needs the option target=FILE");
  llvm::Expected<Accelerator> target = loadAccelerator(path);
  if (!target)
    return emitError(root->getLoc(), llvm::toString(target.takeError()));
  return std::move(*target);
}

SmallVector<Stretch> accel::cut(int64_t extent, int64_t valid, int64_t step) {
  SmallVector<Stretch> stretches;
  for (int64_t start = 0; start < extent;) {
    int64_t length = std::min(step, extent - start);
    int64_t data = std::clamp<int64_t>(valid - start, 0, length);
    int64_t end = data == 0 ? extent : valid;
    int64_t count = std::max<int64_t>((end - start) / length, 1);
    stretches.push_back({start, count, length, data});
    start += count * length;
  }
  return stretches;
}

int64_t accel::getDivisor(Value value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return std::abs(*constant);
  if (auto sum = value.getDefiningOp<arith::AddIOp>())
    return std::gcd(getDivisor(sum.getLhs()), getDivisor(sum.getRhs()));
  if (auto product = value.getDefiningOp<arith::MulIOp>())
    return getDivisor(product.getLhs()) * getDivisor(product.getRhs());
  if (scf::ForOp loop = scf::getForInductionVarOwner(value))
    return std::gcd(getDivisor(loop.getLowerBound()),
                    getDivisor(loop.getStep()));
  return 1;
}

Value Emitter::constant(int64_t value) {
  return arith::ConstantIntOp::create(*this, value, 64);
}

Value Emitter::advance(Value base, ValueRange positions,
                       ArrayRef<int64_t> strides) {
  for (auto [position, stride] : llvm::zip_equal(positions, strides))
    base = createOrFold<arith::AddIOp>(
        base, createOrFold<arith::MulIOp>(position, constant(stride)));
  return base;
}

void Emitter::repeat(StringRef name, const Stretch &stretch,
                     function_ref<void(Value)> body) {
  Value start = constant(stretch.start);
  if (stretch.count == 1)
    return body(start);
  Value end = constant(stretch.start + stretch.count * stretch.extent);
  auto loop = scf::ForOp::create(*this, start, end, constant(stretch.extent));
  describe(loop.getInductionVar(), name);
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  body(loop.getInductionVar());
}
