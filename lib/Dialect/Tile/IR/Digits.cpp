#include "KGen/Dialect/Tile/IR/Digits.h"

#include "llvm/ADT/STLExtras.h"

using llvm::ArrayRef;

namespace mlir::kgen::tile {

int64_t countPositions(ArrayRef<Digit> digits) {
  int64_t count = 1;
  for (Digit digit : digits)
    count *= digit.size;
  return count;
}

int64_t countRegisters(ArrayRef<Digit> digits) {
  int64_t count = 1;
  for (Digit digit : digits)
    count *= digit.isRegister() ? digit.size : 1;
  return count;
}

int64_t countConsecutive(ArrayRef<Digit> digits) {
  int64_t count = 1;
  for (; !digits.empty() && digits.back().isRegister();
       digits = digits.drop_back())
    count *= digits.back().size;
  return count;
}

int64_t getPosition(ArrayRef<Digit> digits, int64_t thread, int64_t reg) {
  int64_t position = 0;
  int64_t weight = 1;
  for (Digit digit : llvm::reverse(digits)) {
    if (digit.isRegister()) {
      position += reg % digit.size * weight;
      reg /= digit.size;
    } else {
      position += thread / digit.stride % digit.size * weight;
    }
    weight *= digit.size;
  }
  return position;
}

} // namespace mlir::kgen::tile
