#include "KGen/Dialect/KGen/Transforms/SizeTable.h"

#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/SizeOps.h"
#include "KGen/Runtime/Size.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen;
using ::kgen::Size;

/// So that the bytes of the widest elements still fit in an i64.
static constexpr int64_t kMaxElements = int64_t(1) << 59;

std::optional<int64_t> SizeTable::lookup(Value value) const {
  auto entry = values.find(value);
  return entry == values.end() ? std::nullopt : std::optional(entry->second);
}

void SizeTable::evaluate(Operation *op) {
  if (op->getNumResults() != 1 || !op->getResult(0).getType().isInteger(64))
    return;
  Value result = op->getResult(0);
  SmallVector<int64_t, 2> operands;
  for (Value operand : op->getOperands()) {
    if (std::string fault = faults.lookup(operand); !fault.empty())
      faults[result] = fault;
    if (!values.contains(operand))
      return;
    operands.push_back(values.at(operand));
  }
  if (auto axis = dyn_cast<AxisOp>(op)) {
    values.try_emplace(result, axis.getSize());
  } else if (isa<DerivedAxisOp, OpenSizeOp>(op)) {
    values[result] = operands[0];
  } else if (APInt constant; matchPattern(result, m_ConstantInt(&constant))) {
    values[result] = constant.getSExtValue();
  } else if (std::optional<Size::Op> kind = getSizeOp(op)) {
    llvm::Expected<int64_t> size =
        Size::binary(*kind, operands[0], operands[1]).evaluate({});
    if (size)
      values[result] = *size;
    else
      faults[result] = llvm::toString(size.takeError());
  }
}

std::string SizeTable::findFault(Value size, const Twine &subject) const {
  std::optional<int64_t> value = lookup(size);
  if (value && *value < 0)
    return (subject + " is negative: " + Twine(*value)).str();
  if (faults.contains(size))
    return ("cannot compute " + subject + ": " + faults.at(size)).str();
  return value ? "" : (subject + " must be an expression of axes").str();
}

std::string SizeTable::findShapeFault(ValueRange sizes, RankedTensorType type,
                                      const Twine &subject) const {
  // Strides must fit even if another dimension is empty.
  int64_t count = 1;
  for (auto [dimension, size] : llvm::enumerate(sizes)) {
    std::string name =
        ("dimension " + Twine(dimension) + " of " + subject).str();
    if (std::string fault = findFault(size, name); !fault.empty())
      return fault;
    int64_t extent = values.at(size);
    if (type && !type.isDynamicDim(dimension) &&
        type.getDimSize(dimension) != extent)
      return llvm::formatv("{0} is {1}, but its type says {2}", name, extent,
                           type.getDimSize(dimension));
    if (llvm::MulOverflow(count, std::max<int64_t>(extent, 1), count) ||
        count > kMaxElements)
      return (subject + " is too large: its elements exceed the limit of 2^59")
          .str();
  }
  return "";
}

std::string SizeTable::findFault(Operation *op) const {
  return TypeSwitch<Operation *, std::string>(op)
      .Case<AxisOp, DerivedAxisOp>([&](auto axis) {
        return findFault(axis.getResult(), "axis '" + axis.getName() + "'");
      })
      .Case<InputOp, StatementOp>([&](auto tensor) {
        return findShapeFault(tensor.getSizes(), tensor.getType(),
                              "'" + tensor.getName() + "'");
      })
      .Case([&](AllocOp alloc) {
        return findShapeFault(alloc.getSizes(), alloc.getType(), "a buffer");
      })
      .Case([&](ReduceOp reduce) {
        return findShapeFault(
            llvm::filter_to_vector(reduce.getSizes(), std::not_fn(isOpenSize)),
            nullptr,
            "the range of '" + stringifyCombiner(reduce.getCombiner()) + "'");
      })
      .Case([&](ArgSortOp sort) -> std::string {
        return lookup(getTensorSizes(sort).back()) > ArgSortOp::kLongestRow
                   ? "the range of 'argsort' exceeds the limit of 2^30"
                   : "";
      })
      .Case([&](SameSizeOp same) -> std::string {
        std::optional<int64_t> lhs = lookup(same.getLhs());
        std::optional<int64_t> rhs = lookup(same.getRhs());
        if (!lhs || !rhs)
          return findFault(lhs ? same.getRhs() : same.getLhs(), "a range");
        if (lhs == rhs)
          return "";
        return llvm::formatv("{0}, whose sizes differ: {1} and {2}",
                             same.getSubject(), *lhs, *rhs);
      })
      .Default(std::string());
}

FailureOr<SizeTable> SizeTable::compute(OperatorOp op,
                                        const DenseMap<Value, int64_t> &axes,
                                        ErrorHandler onError) {
  SizeTable table;
  table.values = axes;
  WalkResult walk = op.walk<WalkOrder::PreOrder>([&](Operation *nested) {
    table.evaluate(nested);
    std::string fault = table.findFault(nested);
    if (fault.empty())
      return WalkResult::advance();
    onError(nested->getLoc(), fault);
    return WalkResult::interrupt();
  });
  if (walk.wasInterrupted())
    return failure();
  return table;
}
