// A tile may overhang an index's range. An ordinary write loses those elements
// at the tensor's edge, but a scatter has to send them out of range itself.

#include "Scatters.h"

#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::kgen;

/// Whether the index is a subscript that ranges over its whole dimension.
static bool isClipped(ScatterOp scatter, BlockArgument index) {
  Value size = scatter.getStatement().getSizes()[index.getArgNumber()];
  return llvm::any_of(
      llvm::zip(scatter.getSend().getSubscripts(), getTensorSizes(scatter)),
      [&](auto dimension) {
        auto [subscript, extent] = dimension;
        return subscript == index && isEqualConstantIntOrValue(size, extent);
      });
}

/// Masks a subscript that varies with the index anyway, if there is one, so
/// that the others keep their vectors.
static void dropOverhang(KernelBuilder &builder, Value index,
                         MutableArrayRef<Value> subscripts) {
  Value *chosen = llvm::find_if(subscripts, [&](Value subscript) {
    return hasDim(subscript, getDims(index).front());
  });
  Value &subscript = chosen == subscripts.end() ? subscripts.front() : *chosen;
  // A cluster may have whole tiles to spare, even where tiles divide the range.
  Value exists =
      builder.compare(arith::CmpIPredicate::ult, index,
                      builder.getSize(index.getDefiningOp<IotaOp>()));
  subscript = builder.mask(subscript, exists, index,
                           builder.getConstant(builder.getI64Type(), -1));
}

void mlir::kgen::buildScatter(KernelBuilder &builder, ScatterOp scatter,
                              SentElements sent, Value old, Value destination) {
  for (auto [index, iota] : llvm::zip_equal(
           scatter.getStatement().getBody()->getArguments(), sent.indices))
    if (!isClipped(scatter, index))
      dropOverhang(builder, iota, sent.subscripts);

  Value value = sent.value;
  if (old) {
    Type type = getElementTypeOrSelf(value);
    Value before = builder.convert(builder.read(old, sent.subscripts), type);
    value = builder.map({before, value}, type,
                        [&](ImplicitLocOpBuilder &nested, ValueRange pair) {
                          return arith::getReductionOp(scatter.getKind(),
                                                       nested, nested.getLoc(),
                                                       pair[0], pair[1]);
                        });
  }
  Type stored = scatter.getType().getElementType();
  value = builder.convert(value, stored);
  // The subscripts do not show the order in which to broadcast it.
  if (getDims(value).size() < sent.indices.size()) {
    sent.indices.push_back(value);
    value = builder.map(
        sent.indices, stored,
        [](ImplicitLocOpBuilder &, ValueRange all) { return all.back(); });
  }
  WriteOp::create(builder, value, destination, sent.subscripts,
                  old || scatter.assigns() ? nullptr : scatter.getKindAttr());
}
