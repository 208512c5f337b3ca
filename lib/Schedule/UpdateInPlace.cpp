// Until here an update is a tensor of its own, so no fusion or schedule can
// mistake new values for old ones. This pass gives it its input's memory.

#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Utils/HostTensors.h"
#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"
#include "KGen/Dialect/KGen/Utils/Remarks.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "KGen/Dialect/Tile/IR/TileDialect.h"
#include "KGen/Schedule/Passes.h"
#include "KGen/Schedule/Schedule.h"
#include "Overwriting.h"
#include "mlir/Dialect/Transform/IR/TransformOps.h"
#include "mlir/Dialect/Transform/Transforms/TransformInterpreterUtils.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_UPDATEINPLACEPASS
#include "KGen/Schedule/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

namespace {

/// An input, and the launch that makes its new values.
struct Update {
  InputOp input;
  OutputOp output;
  LaunchOp launch;
  KernelOp kernel;

  OpOperand &getDestination() {
    return launch.getDestinationsMutable()[cast<OpResult>(output.getValue())
                                               .getResultNumber()];
  }
  BlockArgument getArgument(OpOperand &operand) {
    return kernel.getBody()->getArgument(operand.getOperandNumber());
  }

  void sinkWrites();
  StringRef findHazard();
  void writeDirectly();
  void closeGaps();
  KernelOp addCopy();
};

} // namespace

/// Other outputs that are written after this one may need its old values.
void Update::sinkWrites() {
  for (Operation *write : getArgument(getDestination()).getUsers())
    if (write->getParentOp() != kernel)
      write->moveBefore(write->getBlock()->getTerminator());
}

StringRef Update::findHazard() {
  if (input.getType() != output.getValue().getType())
    return "only one of its two shapes is dynamic";
  for (OpOperand &use : input->getUses()) {
    if (launch->isBeforeInBlock(use.getOwner()))
      return "a later kernel reads its old values";
    if (use.getOwner() != launch)
      continue;
    StringRef hazard =
        findOverwriteHazard(getArgument(use), getArgument(getDestination()));
    if (!hazard.empty())
      return hazard;
  }
  return {};
}

void Update::writeDirectly() {
  BlockArgument updated = getArgument(getDestination());
  for (unsigned number :
       llvm::reverse(llvm::seq<unsigned>(launch.getArguments().size()))) {
    if (launch.getArguments()[number] != input.getResult())
      continue;
    kernel.getBody()->getArgument(number).replaceAllUsesWith(updated);
    kernel.getBody()->eraseArgument(number);
    launch.getArgumentsMutable().erase(number);
  }
  Operation *memory = getDestination().get().getDefiningOp();
  getDestination().set(input);
  if (memory->use_empty())
    memory->erase();
}

/// Workspace is dense, though the tensor that it stands in for is a view.
void Update::closeGaps() {
  Value storage = getMemory(output.getValue());
  for (Value argument : retype(
           storage, cast<RankedTensorType>(storage.getType()).dropEncoding()))
    argument.setType(
        MemRefType(MemRefType::Builder(cast<MemRefType>(argument.getType()))
                       .setLayout({})));
}

/// Gives the untiled kernel, whose launch comes after all others.
KernelOp Update::addCopy() {
  Location loc = output.getValue().getLoc();
  OpBuilder host(kernel.getContext());
  auto copy = KernelOp::create(
      host, loc, (kernel.getSymName() + "_update").str(), GridAttr());
  SymbolTable(kernel->getParentOp()).insert(copy);
  Block &body = copy.getBodyRegion().emplaceBlock();
  SmallVector<Value> arguments;
  auto pass = [&](Value value) {
    arguments.push_back(value);
    return body.addArgument(getKernelArgumentType(value.getType()), loc);
  };

  KernelBuilder builder(copy);
  SmallVector<Value> indices;
  for (Value size : input.getSizes()) {
    OpFoldResult extent = getAsOpFoldResult(size);
    indices.push_back(builder.addDim(
        "i", isa<Value>(extent) ? pass(size) : extent, getExpectedSize(size)));
  }
  Value elements = builder.read(pass(output.getValue()), indices);
  WriteOp::create(builder, elements,
                  body.addArgument(getKernelArgumentType(input.getType()), loc),
                  indices);

  Block *operatorBody = launch->getBlock();
  host.setInsertionPointAfter(
      *llvm::reverse(operatorBody->getOps<LaunchOp>()).begin());
  auto copying =
      LaunchOp::create(host, loc, TypeRange(input.getType()), copy.getSymName(),
                       arguments, input.getResult());
  output.getValueMutable().assign(copying.getResult(0));
  return copy;
}

static SmallVector<Update> findUpdates(OperatorOp op) {
  SmallVector<Update> updates;
  for (OutputOp output : op.getOps<OutputOp>()) {
    auto launch = output.getValue().getDefiningOp<LaunchOp>();
    auto kernel = launch ? SymbolTable::lookupNearestSymbolFrom<KernelOp>(
                               op->getParentOp(), launch.getKernelAttr())
                         : nullptr;
    for (InputOp input : op.getOps<InputOp>())
      if (Update update{input, output, launch, kernel};
          kernel && input.getName() == output.getName() &&
          update.getDestination().get() != input.getResult())
        updates.push_back(update);
  }
  return updates;
}

namespace {

struct UpdateInPlace : mlir::kgen::impl::UpdateInPlacePassBase<UpdateInPlace> {
  using Base::Base;

  void runOnOperation() override {
    for (OperatorOp op : getOperation().getOps<OperatorOp>())
      for (Update &update : findUpdates(op))
        if (failed(apply(update)))
          return signalPassFailure();
  }

  LogicalResult apply(Update &update) {
    StringRef name = update.output.getName();
    if (failed(verifyCompatibleShape(update.input.getType(),
                                     update.output.getValue().getType())) ||
        getElementTypeOrSelf(update.input.getType()) !=
            getElementTypeOrSelf(update.output.getValue()))
      return update.output.emitOpError()
             << "updates '" << name << "' in place, and so needs its type, "
             << update.input.getType();
    update.sinkWrites();
    StringRef hazard = update.findHazard();
    if (hazard.empty()) {
      update.writeDirectly();
      return success();
    }
    update.closeGaps();
    KernelOp copy = update.addCopy();
    remarkRefusal(copy.getLoc(), copy.getSymName(), "direct update",
                  "'" + name + "' goes through workspace: " + hazard);
    return tile(copy);
  }

  /// A copy leaves nothing to tune, so it always gets the heuristic's schedule.
  LogicalResult tile(KernelOp copy) {
    std::optional<Target> chosen = findTarget(target);
    if (!chosen)
      return copy.emitError() << "there is no target '" << target << "'";
    if (multiprocessors > 0)
      chosen->multiprocessors = multiprocessors;
    OpPassManager passes(KernelOp::getOperationName());
    passes.addPass(createFlattenRowsPass());
    if (failed(runPipeline(passes, copy)))
      return failure();

    OwningOpRef<ModuleOp> schedule = ModuleOp::create(copy.getLoc());
    auto builder = OpBuilder::atBlockEnd(schedule->getBody());
    buildSequence(builder, copy, chooseSchedule(copy, *chosen));
    return transform::applyTransformNamedSequence(
        copy, &schedule->getBody()->front(), *schedule,
        transform::TransformOptions().enableExpensiveChecks(false));
  }
};

} // namespace
