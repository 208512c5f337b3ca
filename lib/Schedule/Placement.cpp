#include "Placement.h"

#include "KGen/Dialect/KGen/Utils/Indices.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"

using namespace mlir;
using namespace mlir::kgen;

/// Whether a subscript weighs two dimensions as their merged one would, as
/// `64*h + d` does, and the minor one is too short to fill a tile by itself.
static bool areDigits(Value subscript, StringAttr major, StringAttr minor,
                      const KernelFacts &facts) {
  constexpr int64_t kTile = 128;
  KernelBuilder builder(facts.kernel);
  std::optional<LinearForm> form = expandIndex(subscript);
  int64_t step = form ? form->terms.lookup(builder.getIota(minor)) : 0;
  return step > 0 && facts.get(minor).size < kTile &&
         form->terms.lookup(builder.getIota(major)) ==
             step * facts.get(minor).size;
}

Placement::Placement(ValueRange subscripts, MemRefType type,
                     ArrayRef<StringAttr> group, const KernelFacts &facts) {
  for (StringAttr dim : group) {
    auto moves = [&](Value subscript) { return hasDim(subscript, dim); };
    if (llvm::count_if(subscripts, moves) != 1) {
      positions.clear();
      isPlain = isDense = false;
      return;
    }
    int64_t position = llvm::find_if(subscripts, moves) - subscripts.begin();
    isPlain &= subscripts[position].getDefiningOp<IotaOp>() &&
               type.getDimSize(position) == facts.get(dim).size;
    isDense &= positions.empty() ||
               (isPlain && position == positions.back() + 1 &&
                continuesOuter(type, position)) ||
               (position == positions.back() &&
                areDigits(subscripts[position], group[positions.size() - 1],
                          dim, facts));
    positions.push_back(position);
  }
}

bool mlir::kgen::isFetchable(ValueRange subscripts, MemRefType type,
                             const Dims &inner, const Dims &outer,
                             const KernelFacts &facts) {
  constexpr int64_t kMaxRank = 5, kMaxStep = 8;
  Placement line(subscripts, type, inner, facts),
      lines(subscripts, type, outer, facts);
  std::optional<LinearForm> last = expandIndex(subscripts.back());
  if (!line.isDense || line.positions.back() + 1 != type.getRank() || !last ||
      lines.positions.empty() || !llvm::is_sorted(lines.positions) ||
      lines.positions.back() >= line.positions.front())
    return false;

  SmallVector<bool> joins(line.positions.front() + 1, false);
  joins.resize(type.getRank(), true);
  KernelBuilder builder(facts.kernel);
  auto isAligned = [&](int64_t elements) {
    return elements % (kVectorBits / type.getElementTypeBitWidth()) == 0;
  };
  if (std::exchange(last->terms[builder.getIota(inner.back())], 0) != 1 ||
      !isAligned(last->constant) ||
      !llvm::all_of(llvm::make_second_range(last->terms), isAligned) ||
      !hasAlignedRows(joinDims(type, joins)))
    return false;
  if (lines.isDense)
    return line.positions.front() + 2 - std::ssize(outer) <= kMaxRank;

  // Im2col keeps corners and taps in few bits, and the other subscripts count
  // as taps.
  int64_t imageRank = line.positions.front() - 1;
  if (imageRank > kMaxRank - 2)
    return false;
  for (int64_t position : llvm::seq(imageRank + 1)) {
    size_t digit =
        llvm::find(lines.positions, position) - lines.positions.begin();
    std::optional<LinearForm> form = expandIndex(subscripts[position]);
    int64_t step = digit == outer.size() ? 1
                   : form ? form->terms.lookup(builder.getIota(outer[digit]))
                          : 0;
    if (step < 1 || step > (position == 0 ? 1 : kMaxStep) ||
        (position > 0 && digit == outer.size() &&
         !llvm::isIntN(16 / imageRank, 1 - type.getDimSize(position))))
      return false;
  }
  return true;
}
