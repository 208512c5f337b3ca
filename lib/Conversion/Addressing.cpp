#include "KGen/Conversion/Addressing.h"

#include "KGen/Conversion/Bits.h"

using namespace mlir;
using namespace mlir::kgen;

Integer mlir::kgen::getOffset(ImplicitLocOpBuilder &builder,
                              const Memory &memory, ArrayRef<Value> subscripts,
                              unsigned bits) {
  auto resize = [&](Value value) { return Integer(builder, value).to(bits); };
  Integer offset(builder, 0, bits);
  for (auto [dim, subscript] : llvm::enumerate(subscripts))
    offset = memory.strides.empty()
                 ? offset * resize(memory.sizes[dim]) + resize(subscript)
                 : offset + resize(subscript) * resize(memory.strides[dim]);
  return offset;
}

Span::Span(ImplicitLocOpBuilder &builder, const Memory &memory, MemRefType type)
    : start(memory.pointer), lead(builder, 0), length(builder, 1) {
  constexpr int64_t kVectorBytes = 16;
  auto layout = dyn_cast<StridedLayoutAttr>(type.getLayout());
  if (!layout) {
    for (Value size : memory.sizes)
      length = length * size;
    return;
  }
  if (layout.getOffset() != 0) {
    Type element = getBitsType(type.getElementType());
    Integer address(builder, LLVM::PtrToIntOp::create(
                                 builder, builder.getI64Type(), start));
    lead = address % kVectorBytes / (element.getIntOrFloatBitWidth() / 8);
    start = LLVM::GEPOp::create(builder, start.getType(), element, start,
                                Value(lead.like(0) - lead));
  }
  auto last = llvm::map_to_vector(memory.sizes, [&](Value size) -> Value {
    return Integer(builder, size) - 1;
  });
  length = lead + getOffset(builder, memory, last) + 1;
}
