#include "KGen/Dialect/KGen/Utils/SizeOps.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using ::kgen::Size;

std::optional<Size::Op> mlir::kgen::getSizeOp(Operation *op) {
  return TypeSwitch<Operation *, std::optional<Size::Op>>(op)
      .Case([](arith::AddIOp) { return Size::Op::Add; })
      .Case([](arith::SubIOp) { return Size::Op::Sub; })
      .Case([](arith::MulIOp) { return Size::Op::Mul; })
      .Case([](FloorDivOp) { return Size::Op::FloorDiv; })
      .Case([](ModOp) { return Size::Op::Mod; })
      .Case([](arith::MinSIOp) { return Size::Op::Min; })
      .Case([](arith::MaxSIOp) { return Size::Op::Max; })
      .Default(std::nullopt);
}
