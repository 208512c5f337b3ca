#include "KGen/Schedule/Schedule.h"

#include "Heuristics.h"
#include "mlir/Dialect/Transform/IR/TransformOps.h"

using namespace mlir;
using namespace mlir::kgen;

Schedule mlir::kgen::chooseSchedule(KernelOp kernel, const Target &target) {
  KernelFacts facts(kernel);
  std::optional<Schedule> schedule;
  const DimFacts *scanned = llvm::find_if(
      facts.dims, [](const DimFacts &dim) { return dim.isScanned; });
  if (target.isGpu && scanned != facts.dims.end())
    schedule = chooseScanSchedule(facts, *scanned, target);
  else if (target.isGpu)
    schedule = chooseThinSchedule(facts, target);
  if (!schedule && target.hasWgmma)
    schedule = chooseDirectSchedule(facts, target);
  if (!schedule && target.isGpu)
    schedule = chooseTensorCoreSchedule(facts, target);
  if (!schedule)
    schedule = target.isGpu ? chooseThreadSchedule(facts, target)
                            : chooseCpuSchedule(facts, target);
  if (!schedule->tensorCores && !schedule->warpProducts)
    fitBudgets(*schedule, facts, target);
  // Dealing these out to blocks would repeat a reduction.
  for (const DimFacts &dim : facts.dims)
    if (dim.isOutput && !dim.isRow &&
        (dim.isDynamic ||
         dim.size > std::max<int64_t>(schedule->tile.lookup(dim.name), 1)))
      schedule->serial.push_back(dim.name);
  return *schedule;
}

static void buildSteps(OpBuilder &builder, Location loc, Value kernel,
                       const Schedule &schedule) {
  auto withoutOnes = [&](NamedSizes sizes) {
    sizes.remove_if([](auto entry) { return entry.second == 1; });
    return getNamedSizesAttr(builder.getContext(), sizes);
  };
  if (schedule.splitsFloats)
    transform::SplitFloatsOp::create(builder, loc, kernel);
  for (int64_t operand : schedule.precomputed)
    transform::PrecomputeOp::create(builder, loc, kernel, operand);
  for (const Repack &repack : schedule.repacks)
    transform::RepackOp::create(
        builder, loc, kernel, repack.inputs,
        repack.order.empty() ? nullptr
                             : builder.getDenseI64ArrayAttr(repack.order));
  for (const Merge &merge : schedule.merges)
    transform::MergeOp::create(
        builder, loc, kernel,
        builder.getArrayAttr(llvm::to_vector_of<Attribute>(merge.dims)),
        merge.before, merge.after);
  if (const auto &split = schedule.split)
    transform::SplitOp::create(builder, loc, kernel, split->dim, split->ways,
                               split->multiple);
  SmallVector<Attribute> serial(schedule.serial.begin(), schedule.serial.end());
  transform::TileOp::create(
      builder, loc, kernel, withoutOnes(schedule.tile),
      serial.empty() ? ArrayAttr() : builder.getArrayAttr(serial),
      schedule.align.empty() ? ArrayAttr() : withoutOnes(schedule.align));
  if (const auto &cores = schedule.tensorCores)
    transform::UseTensorCoresOp::create(
        builder, loc, kernel, cores->rows.getValue(), cores->warpgroups,
        cores->stages ? builder.getI64IntegerAttr(*cores->stages) : nullptr,
        cores->pingPong, cores->isDirect);
  if (schedule.promoteEvery)
    transform::PromoteOp::create(builder, loc, kernel, *schedule.promoteEvery);
  if (const auto &products = schedule.warpProducts)
    transform::MultiplyInWarpsOp::create(
        builder, loc, kernel, products->rows.getValue(),
        withoutOnes(products->warps), withoutOnes(schedule.vectors),
        schedule.cluster, products->isReadOnce);
  if (!schedule.threads.empty())
    transform::DistributeOp::create(
        builder, loc, kernel, withoutOnes(schedule.threads),
        withoutOnes(schedule.vectors), schedule.cluster);
  if (const auto &stage = schedule.stage)
    transform::StageOp::create(builder, loc, kernel, stage->dim.getValue(),
                               stage->depth);
  if (const auto &work = schedule.work)
    transform::AssignWorkOp::create(builder, loc, kernel, work->blocks,
                                    work->along, work->band, work->cluster,
                                    work->descending);
  if (schedule.work && schedule.work->stream)
    transform::StreamOp::create(builder, loc, kernel);
  transform::YieldOp::create(builder, loc);
}

void mlir::kgen::buildSequence(OpBuilder &builder, KernelOp kernel,
                               const Schedule &schedule) {
  auto sequence = transform::NamedSequenceOp::create(
      builder, kernel.getLoc(), kernel.getSymName(),
      builder.getType<transform::AnyOpType>(), TypeRange(),
      [&](OpBuilder &nested, Location loc, BlockArgument handle) {
        buildSteps(nested, loc, handle, schedule);
      });
  sequence.setArgAttr(0, transform::TransformDialect::kArgReadOnlyAttrName,
                      builder.getUnitAttr());
}
