// Accesses that tell the caches what to keep.

#include "Operands.h"
#include "Widths.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

Value tile::loadOnceIf(Value condition, VectorType type, Value address,
                       Thread &thread) {
  ImplicitLocOpBuilder &builder = thread.builder;
  SmallVector<Type> types(kVectorWords, builder.getI32Type());
  auto load = [&]() -> Registers {
    Value words =
        LLVM::InlineAsmOp::create(
            builder,
            LLVM::LLVMStructType::getLiteral(builder.getContext(), types),
            address,
            "ld.global.nc.L1::no_allocate.L2::128B.v4.b32 {$0, $1, $2, $3}, "
            "[$4];",
            "=r,=r,=r,=r,l", /*has_side_effects=*/true,
            /*is_align_stack=*/false, LLVM::TailCallKind::None,
            LLVM::AsmDialectAttr(), ArrayAttr())
            .getRes();
    return llvm::map_to_vector(
        llvm::seq(kVectorWords), [&](int64_t at) -> Value {
          return LLVM::ExtractValueOp::create(builder, words, at);
        });
  };
  auto zeros = [&] { return Registers(kVectorWords, thread.i32(0)); };
  return builder.createOrFold<LLVM::BitcastOp>(
      type, thread.pack(condition ? thread.choose(condition, types, load, zeros)
                                  : load()));
}

/// Each thread asks for the start of each of its runs.
void tile::lower(PrefetchOp prefetch, Thread &thread) {
  ImplicitLocOpBuilder &builder = thread.builder;
  MemRefType type = prefetch.getMemory().getType();
  Value start = thread.memories.at(prefetch.getMemory()).pointer;
  LayoutAttr layout = getLayout(prefetch.getTile());
  for (int64_t number : llvm::seq(layout.countRegisters())) {
    RegisterIndex index = splitRegister(layout, number);
    if (llvm::any_of(layout.getSpreads(), [&](SpreadAttr spread) {
          return getTileSize(prefetch.getSubscripts().back().getType(),
                             spread.getDim()) > 1 &&
                 index[spread.getDim()] %
                         countConsecutive(spread.getDigits()) !=
                     0;
        }))
      continue;
    Integer offset(builder, 0);
    for (auto [subscript, size] :
         llvm::zip(prefetch.getSubscripts(), type.getShape()))
      offset = offset * size + thread.get(subscript, index);
    Value bytes = offset.apply<arith::MinUIOp>(type.getNumElements() - 1) *
                  llvm::divideCeilSigned(type.getElementTypeBitWidth(), 8);
    NVVM::PrefetchOp::create(builder,
                             builder.getAttr<NVVM::PrefetchCacheLevelAttr>(
                                 NVVM::PrefetchCacheLevel::L2),
                             /*evictPriority=*/nullptr,
                             LLVM::GEPOp::create(builder, start.getType(),
                                                 builder.getI8Type(), start,
                                                 bytes),
                             /*predicate=*/Value(), /*tensormap=*/UnitAttr());
  }
}
