// A view is a tensor with its dimensions in another order, and perhaps with
// gaps. Its sizes stay its bounds, so an access outside it still touches
// nothing, and no mask is needed where none was before.

#include "KGen/Dialect/KGen/IR/CallOps.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/Transforms/CallPasses.h"
#include "KGen/Dialect/KGen/Utils/HostTensors.h"
#include "KGen/Dialect/KGen/Utils/Indices.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "Reindexer.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_APPLYVIEWSPASS
#include "KGen/Dialect/KGen/Transforms/CallPasses.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

namespace {

/// The form that a view's tensor takes.
class Storage {
public:
  explicit Storage(ViewOp view);

  void apply(Value memory) const;

private:
  /// Rearranges what is given for each of the view's dimensions.
  template <typename T>
  SmallVector<T> arrange(ArrayRef<T> items, T forUnitRow) const {
    SmallVector<T> arranged = applyPermutation(items, order);
    arranged.append(hasUnitRows, forUnitRow);
    return arranged;
  }
  /// Rearranges some of an op's operands.
  void arrange(MutableOperandRange operands, int64_t forUnitRow) const;

  ArrayRef<int64_t> order;
  StridedLayoutAttr layout;
  bool hasUnitRows = false;
};

} // namespace

Storage::Storage(ViewOp view)
    : order(view.getOrder()), layout(view.getLayoutAttr()) {
  if (!layout || order.empty())
    return;
  auto strides = llvm::to_vector(layout.getStrides());
  hasUnitRows = strides.back() != 1 || llvm::any_of(strides, [](int64_t each) {
                  return ShapedType::isStatic(each) && each < 0;
                });
  strides.append(hasUnitRows, 1);
  layout =
      StridedLayoutAttr::get(view.getContext(), layout.getOffset(), strides);
}

void Storage::arrange(MutableOperandRange operands, int64_t forUnitRow) const {
  ImplicitLocOpBuilder builder(operands.getOwner()->getLoc(),
                               operands.getOwner());
  operands.assign(
      arrange<Value>(llvm::to_vector(OperandRange(operands)),
                     hasUnitRows ? Integer(builder, forUnitRow) : Value()));
}

void Storage::apply(Value memory) const {
  auto old = cast<RankedTensorType>(memory.getType());
  auto type = RankedTensorType::get(arrange<int64_t>(old.getShape(), 1),
                                    old.getElementType(), layout);

  // The sizes are the only operands of an input and of an allocation.
  arrange(MutableOperandRange(memory.getDefiningOp()), 1);
  for (Value argument : retype(memory, type)) {
    argument.setType(getKernelArgumentType(type));
    for (Operation *user : llvm::to_vector(argument.getUsers()))
      arrange(MemoryAccess::match(user)->subscripts, 0);
  }
}

/// Whether launches, and no statements, fill and read a tensor.
static bool isLaunched(Value tensor) {
  Value memory = getMemory(tensor);
  return isa<AllocOp, InputOp>(memory.getDefiningOp()) &&
         llvm::all_of(memory.getUsers(), llvm::IsaPred<LaunchOp, OutputOp>);
}

/// Heuristics take a kernel's last dimension for the one that it writes along.
static void followFirstWrite(KernelOp kernel) {
  if (kernel.getOps<WriteOp>().empty() || !Reindexer::accepts(kernel))
    return;
  SetVector<Operation *> written;
  for (Value subscript : (*kernel.getOps<WriteOp>().begin()).getSubscripts())
    if (auto iota = subscript.getDefiningOp<IotaOp>())
      written.insert(iota);
  if (llvm::is_sorted(written, std::mem_fn(&Operation::isBeforeInBlock)))
    return;

  Reindexer reindexer(kernel);
  const auto *next = written.begin();
  for (IotaOp iota : reindexer.getOld().getOps<IotaOp>())
    reindexer.keep(written.contains(iota) ? cast<IotaOp>(*next++) : iota);
  reindexer.rewriteWrites();
}

namespace {
struct ApplyViews : mlir::kgen::impl::ApplyViewsPassBase<ApplyViews> {
  void runOnOperation() override {
    bool hasViews = false;
    for (OperatorOp op : getOperation().getOps<OperatorOp>()) {
      for (ViewOp view : llvm::to_vector(op.getOps<ViewOp>())) {
        if (view.getBroadcast() ||
            !llvm::all_of(view.getTensors(), isLaunched)) {
          view.emitOpError("needs kgen-fold-broadcasts and "
                           "convert-kgen-to-linalg to have run");
          return signalPassFailure();
        }
        for (Value memory :
             SetVector<Value>(llvm::from_range,
                              llvm::map_range(view.getTensors(), getMemory)))
          Storage(view).apply(memory);
        view.erase();
        hasViews = true;
      }
    }
    if (hasViews)
      llvm::for_each(getOperation().getOps<KernelOp>(), followFirstWrite);
  }
};
} // namespace
