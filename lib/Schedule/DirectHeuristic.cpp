// With few channels a window's rows are neither long nor aligned enough for
// TMA. But the whole window fits a thread's registers, and neighbouring windows
// overlap, so the consumers gather it themselves, mostly from the L1 cache.

#include "Heuristics.h"
#include "KGen/Dialect/KGen/Utils/Indices.h"
#include "KGen/Dialect/KGen/Utils/Precision.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"

using namespace mlir;
using namespace mlir::kgen;

/// The longest sum that is gathered at once, and the most columns.
constexpr int64_t kMaxDepth = 256, kMaxColumns = 256;
/// The threads that share a row of wgmma's operand hold so many positions of
/// the sum in each pair of registers.
constexpr int64_t kRun = 8;

/// The summed dimensions of a read, from the outermost in memory.
static Dims orderSummed(ReadOp read, ArrayRef<StringAttr> summed) {
  SetVector<StringAttr> order;
  for (Value subscript : read.getSubscripts())
    for (StringAttr dim : getDims(subscript))
      if (llvm::is_contained(summed, dim))
        order.insert(dim);
  return Dims(order.getArrayRef());
}

/// A read's distance from the start of its tensor, if that is linear.
static std::optional<LinearForm> getOffset(ReadOp read) {
  LinearForm offset;
  for (auto [subscript, stride] : llvm::zip(
           read.getSubscripts(), getStrides(read.getSource().getType()))) {
    std::optional<LinearForm> own = expandIndex(subscript);
    auto add = [&](int64_t &sum, int64_t steps) {
      return steps == 0 || (ShapedType::isStatic(stride) &&
                            !llvm::MulOverflow(steps, stride, steps) &&
                            !llvm::AddOverflow(sum, steps, sum));
    };
    if (!own || !add(offset.constant, own->constant))
      return std::nullopt;
    for (auto [term, coefficient] : own->terms)
      if (!add(offset.terms[term], coefficient))
        return std::nullopt;
  }
  return offset;
}

SmallVector<Merge> mlir::kgen::chooseWindowMerges(ReadOp window,
                                                  ArrayRef<StringAttr> summed,
                                                  const KernelFacts &facts) {
  /// A thread keeps the offsets of a window this small in registers.
  constexpr double kSmallWindow = 64;
  Dims outer = orderSummed(window, summed);
  std::optional<LinearForm> offset = getOffset(window);
  if (!offset || !findObstacle(facts.kernel, {outer}).empty())
    return {};

  // The run is what lies side by side in memory.
  KernelBuilder builder(facts.kernel);
  auto takeStride = [&](StringAttr dim) {
    return std::exchange(offset->terms[builder.getIota(dim)], 0);
  };
  Merge run{{outer.pop_back_val()}};
  bool isDense = takeStride(run.dims.front()) == 1;
  if (isDense && !outer.empty() &&
      offset->terms.lookup(builder.getIota(outer.back())) ==
          facts.get(run.dims.front()).size) {
    takeStride(outer.back());
    run.dims.insert(run.dims.begin(), outer.pop_back_val());
  }
  auto length = static_cast<int64_t>(facts.count(run.dims));

  // Runs that start at even places are read in pairs. Runs of whole registers
  // leave all of a thread's addresses a constant apart.
  Merge rest{{run.getName()}};
  bool hasPairs = isDense && llvm::all_of(offset->terms, [](auto term) {
                    return term.second % 2 == 0;
                  });
  rest.before = hasPairs && offset->constant % 2 != 0;
  int64_t unit = facts.count(summed) > kSmallWindow ? kRun : hasPairs ? 2 : 1;
  auto depth = static_cast<int64_t>(llvm::alignTo(rest.before + length, unit));
  rest.after = depth - rest.before - length;
  while (!outer.empty() && (depth * facts.get(outer.back()).size <= kMaxDepth ||
                            !rest.isPadded())) {
    depth *= facts.get(outer.back()).size;
    rest.dims.insert(rest.dims.begin(), outer.pop_back_val());
  }

  SmallVector<Merge> merges;
  if (run.dims.size() > 1)
    merges.push_back(run);
  if (rest.dims.size() > 1 || rest.isPadded())
    merges.push_back(rest);
  return merges;
}

/// Whether the sum and the rows move one subscript, so that no box holds a
/// tile.
static bool isGathered(ReadOp read, StringAttr rows, StringAttr summed) {
  return llvm::any_of(read.getSubscripts(), [&](Value subscript) {
    return hasDim(subscript, summed) && hasDim(subscript, rows);
  });
}

static std::optional<Schedule> planDirect(const KernelFacts &facts,
                                          linalg::ContractOp product,
                                          Value window, Value weights,
                                          const Target &target) {
  constexpr int64_t kLeastSide = 8, kSlab = 64, kWarpgroups = 3;
  /// What a consumer has for its accumulator and its operand.
  constexpr int64_t kRegisters = 104;
  auto findOwn = [&](Value own, Value other) {
    return facts.findLargest([&](StringAttr dim) {
      return hasDim(own, dim) && !hasDim(other, dim) && facts.get(dim).isRow;
    });
  };
  const DimFacts *rows = findOwn(window, weights),
                 *columns = findOwn(weights, window);
  const DimFacts *summed = facts.findLargest([&](StringAttr dim) {
    return llvm::is_contained(getReducedDims(product), dim);
  });
  ReadOp read = getMaskedRead(window);
  if (!read || !rows || !columns || rows->size < kSlab ||
      columns->size < kLeastSide / 2 || columns->size > kMaxColumns ||
      summed->size < kLeastSide || summed->size > kMaxDepth ||
      !isGathered(read, rows->name, summed->name))
    return std::nullopt;

  Schedule schedule;
  auto width = static_cast<int64_t>(llvm::alignTo(columns->size, kLeastSide));
  auto depth = static_cast<int64_t>(llvm::alignTo(summed->size, 16));
  int64_t registers = width / 2 + depth / 4;
  int64_t warpgroups = registers > kRegisters ? 2 : kWarpgroups;
  int64_t slabs = std::clamp<int64_t>(kRegisters / registers, 1, 2);
  schedule.tile[rows->name] = kSlab * warpgroups * slabs;
  schedule.tile[columns->name] = width;
  schedule.tile[summed->name] = depth;
  schedule.tensorCores = {rows->name, warpgroups, std::nullopt, false, true};
  schedule.work = {.blocks = target.multiprocessors};
  return schedule;
}

std::optional<Schedule>
mlir::kgen::chooseDirectSchedule(const KernelFacts &facts,
                                 const Target &target) {
  if (facts.contractions.size() != 1 || facts.reductions.size() != 1 ||
      llvm::any_of(facts.dims, [](const auto &dim) { return dim.isScanned; }))
    return std::nullopt;
  linalg::ContractOp product = facts.contractions.front();
  if (OperandTypes(product).areKMajorOnly())
    return std::nullopt;
  ValueRange operands = product.getInputs();
  for (int side : {0, 1})
    if (auto schedule = planDirect(facts, product, operands[side],
                                   operands[1 - side], target))
      return schedule;
  return std::nullopt;
}
