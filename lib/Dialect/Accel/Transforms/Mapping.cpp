// Gives a product's indices the roles of an intrinsic's, and chooses among the
// ways to do that.

#include "Accuracy.h"
#include "KGen/Dialect/KGen/IR/ElementTypes.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "Routes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::accel;

/// The addend follows the three roles.
constexpr unsigned kAddend = 3;
using Reads = std::array<StridedRead, kAddend + 1>;

namespace {
/// One or more indices that walk every operand as a single one would.
struct Axis {
  int64_t range = 1;
  std::array<int64_t, kAddend + 1> strides = {};
};
} // namespace

static StridedRead readDensely(ArrayRef<Value> indices) {
  StridedRead read;
  int64_t stride = 1;
  for (Value index : llvm::reverse(indices))
    read.strides[index] = std::exchange(stride, stride * getRange(index));
  return read;
}

/// Joins neighbours where it can. The longest axis comes last, and there is
/// always one.
static SmallVector<Axis> formAxes(ArrayRef<Value> indices, const Box &box,
                                  const Reads &reads) {
  SmallVector<Axis> axes(1);
  for (Value index : indices) {
    Axis next{box.getSpan(index).count};
    if (next.range == 1)
      continue;
    bool continues = true;
    for (auto [stride, outer, read] :
         llvm::zip(next.strides, axes.back().strides, reads)) {
      stride = read.strides.lookup(index);
      continues &= outer == stride * next.range;
    }
    if (continues || axes.back().range == 1)
      next.range *= axes.pop_back_val().range;
    axes.push_back(next);
  }
  std::swap(axes.back(), *std::ranges::max_element(axes, {}, &Axis::range));
  return axes;
}

/// The indices of the result that just these of `a` and `b` use.
static SmallVector<Value> findFree(const Product &product,
                                   const Mapping &mapping, bool inA, bool inB) {
  return llvm::filter_to_vector(product.free, [&](Value index) {
    return mapping.operands[A].factor->slice.indices.contains(index) == inA &&
           mapping.operands[B].factor->slice.indices.contains(index) == inB;
  });
}

static Contraction arrange(const Product &product, const Mapping &mapping,
                           const MatrixIntrinsic &matrix, const Box &box,
                           const Reads &reads) {
  auto m = formAxes(findFree(product, mapping, true, false), box, reads);
  auto n = formAxes(findFree(product, mapping, false, true), box, reads);
  auto k = formAxes(product.summed, box, reads);
  auto axes = formAxes(findFree(product, mapping, true, true), box, reads);
  llvm::erase_if(axes, [](const Axis &axis) { return axis.range == 1; });
  llvm::append_values(axes, m.back(), n.back());
  axes.insert(axes.end() - 2, m.begin(), m.end() - 1);
  axes.insert(axes.end() - 2, n.begin(), n.end() - 1);
  axes.append(k);

  auto getView = [&](unsigned operand) {
    View view{reads[operand].offset, {}};
    for (auto [index, stride] : reads[operand].strides)
      view.offset += stride * box.getSpan(index).start;
    for (const Axis &axis : axes)
      view.strides.push_back(axis.strides[operand]);
    return view;
  };
  return {
      &matrix,
      llvm::to_vector(
          llvm::map_range(axes, [](const Axis &axis) { return axis.range; })),
      unsigned(k.size()),
      {getView(A), getView(B), getView(C)},
      reads[kAddend].tensor ? std::optional(getView(kAddend)) : std::nullopt};
}

/// About how many calls would move a view once, or nothing if the host would
/// have to stage it.
static std::optional<double> countMoves(const Accelerator &target,
                                        const Contraction &contraction,
                                        Role role, const View &view,
                                        Direction direction) {
  const MatrixIntrinsic &matrix = *contraction.matrix;
  const MatrixIntrinsic::Operand &operand = matrix.operands[role];
  auto [rows, columns] = contraction.getPositions(role);
  Transfer block{.direction = direction,
                 .type = operand.type,
                 .memory = target.findMemory(operand.memory),
                 .strides = {view.strides[rows], view.strides[columns]},
                 .divisor = view.offset};
  // Whole units, since edges fare alike whichever way an operand lies.
  Extents unit = target.getUnit(matrix, role);
  block.extents = {
      int64_t(llvm::alignTo(contraction.ranges[rows], unit[0])),
      int64_t(llvm::alignTo(contraction.ranges[columns], unit[1]))};
  if (!matrix.takesStrides && block.extents[1] > unit[1]) {
    block.extents[1] = unit[1];
    block.divisor = std::gcd(block.divisor, unit[1] * block.strides[1]);
  }
  block.pitch = block.extents[1];
  block.extents =
      block.valid = {std::min(block.extents[0], contraction.ranges[rows]),
                     std::min(block.extents[1], contraction.ranges[columns])};
  double elements = 1;
  for (auto [position, range, stride] :
       llvm::enumerate(contraction.ranges, view.strides)) {
    bool isInTile = position == rows || position == columns;
    block.divisor = std::gcd(block.divisor, isInTile ? 0 : stride);
    elements *= isInTile || stride != 0 ? double(range) : 1;
  }
  if (!hasFreeExtents(target, block))
    block.extents = {int64_t(llvm::alignTo(block.valid[0], unit[0])),
                     block.pitch};
  std::optional<Route> route = findDirectRoute(target, block);
  if (!route)
    return std::nullopt;
  return elements / double(route->step[0] * route->step[1]);
}

/// Gives nothing unless the product's statement is just its sum in the
/// accumulator's type, or that plus a read; and then that read, or one of no
/// tensor.
static std::optional<StridedRead> matchWholeStatement(const Product &product,
                                                      Type accumulator) {
  StatementOp statement = product.getStatement();
  Value sum = product.sum->getResult(0), value = getYield(statement).getValue();
  auto isSpanned = [&](Value index) {
    return getRange(index) == 1 || llvm::is_contained(product.free, index);
  };
  if (value.getType() != accumulator ||
      isa<FloatType>(accumulator) != isa<FloatType>(sum.getType()) ||
      !llvm::all_of(statement.getBody()->getArguments(), isSpanned))
    return std::nullopt;
  if (auto convert = value.getDefiningOp<ConvertOp>())
    value = convert.getValue();
  if (value == sum)
    return StridedRead();
  Operation *add = value.getDefiningOp();
  if (!isa_and_present<arith::AddFOp, arith::AddIOp>(add) ||
      !llvm::is_contained(add->getOperands(), sum))
    return std::nullopt;
  Value addend =
      skipExactConversions(add->getOperand(add->getOperand(0) == sum ? 1 : 0));
  std::optional<StridedRead> read = StridedRead::match(addend);
  bool canLoad =
      read && read->overhangs.empty() && addend.getType() == accumulator;
  return canLoad ? read : std::nullopt;
}

/// The order of a prepared operand's indices, in which its tiles' rows are
/// contiguous.
static SmallVector<Value> layOut(const Product &product, const Mapping &mapping,
                                 const MatrixIntrinsic &matrix, Role role) {
  SmallVector<Value> order = findFree(product, mapping, true, true);
  for (Dim dim : matrix.getDims(role))
    order.append(dim == K ? product.summed
                          : findFree(product, mapping, role == A, role == B));
  llvm::erase_if(order, [&](Value index) {
    return !mapping.operands[role].factor->slice.indices.contains(index);
  });
  return order;
}

/// Whether a factor's tensor is smaller than a copy of the factor would be, as
/// it is for windows.
static bool readsRepeatedly(const Factor &factor) {
  auto tensor = cast<RankedTensorType>(factor.read->tensor.getType());
  return !factor.read->overhangs.empty() ||
         tensor.getNumElements() <
             llvm::product_of(llvm::map_range(factor.slice.indices, getRange));
}

static double countMatrixCalls(ArrayRef<Contraction> contractions) {
  return llvm::sum_of(
      llvm::map_range(contractions, [](const Contraction &each) {
        return each.countMatrixCalls();
      }));
}

static Mapping map(const Product &product, const Accelerator &target,
                   const MatrixIntrinsic &matrix, const Factor &a,
                   const Factor &b) {
  auto getType = [&](Role role) {
    return getStorageType(matrix.operands[role].type, a.value.getContext());
  };
  Mapping mapping{{{{&a}, {&b}}}};
  Reads reads;
  for (Role role : {A, B}) {
    auto &[factor, prepared, isConverted] = mapping.operands[role];
    bool hasType = factor->value.getType() == getType(role);
    isConverted = factor->read && !hasType && readsRepeatedly(*factor);
    if (!factor->read || !(hasType || isConverted))
      prepared = layOut(product, mapping, matrix, role);
    reads[role] = prepared ? readDensely(*prepared) : *factor->read;
  }
  reads[C] = readDensely(product.free);
  auto arrangeBoxes = [&] {
    std::vector<Contraction> contractions;
    for (const Box &box : product.boxes)
      contractions.push_back(arrange(product, mapping, matrix, box, reads));
    return contractions;
  };
  mapping.contractions = arrangeBoxes();

  std::optional<StridedRead> rest = matchWholeStatement(product, getType(C));
  mapping.isWholeStatement = rest && !rest->tensor;
  if (!rest || !rest->tensor || matrix.start != Start::Load)
    return mapping;
  // An addend may keep indices apart, and so cost matrix calls.
  reads[kAddend] = *rest;
  std::vector<Contraction> added = arrangeBoxes();
  if (countMatrixCalls(added) > countMatrixCalls(mapping.contractions) ||
      !countMoves(target, added.front(), C, *added.front().addend,
                  Direction::Load))
    return mapping;
  return {mapping.operands, added, true, rest->tensor};
}

/// Copies by the host count first, then its arithmetic, and last the calls. The
/// largest box stands for all.
static std::tuple<int, bool, double> getCost(const Mapping &mapping,
                                             const Accelerator &target) {
  const Contraction &contraction = mapping.contractions.front();
  int copies = 0;
  for (const Mapping::Operand &operand : mapping.operands)
    copies += int(operand.prepared || operand.isConverted);
  double calls = contraction.countMatrixCalls();
  for (Role role : kRoles) {
    std::optional<double> moves =
        countMoves(target, contraction, role, contraction.views[role],
                   role == C ? Direction::Store : Direction::Load);
    copies += int(!moves);
    calls += moves.value_or(0);
  }
  return {copies, !mapping.isWholeStatement, calls};
}

static StringRef nameType(const Factor &factor) {
  return getName(
      getRuntimeType(factor.value.getType()).value_or(ElementType::Float32));
}

llvm::Expected<Mapping> Mapping::choose(const Product &product,
                                        const Accelerator &target) {
  const auto &[first, second] = product.factors;
  std::string refusal =
      llvm::formatv("no matrix intrinsic takes {0} by {1} without rounding",
                    nameType(first), nameType(second));
  std::optional<Mapping> best;
  for (const MatrixIntrinsic &matrix : target.matrices) {
    std::optional<double> mostCalls;
    for (auto [a, b] : {std::pair(&first, &second), {&second, &first}}) {
      if (!canTake(matrix.operands[A].type, *a, *b) ||
          !canTake(matrix.operands[B].type, *b, *a))
        continue;
      if (std::string fault =
              findAccumulatorFault(matrix.operands[C].type, product);
          !fault.empty()) {
        refusal = "'" + matrix.name + "' " + fault;
        continue;
      }
      // Exchanging the factors must not cost matrix calls.
      Mapping mapping = map(product, target, matrix, *a, *b);
      double calls = countMatrixCalls(mapping.contractions);
      mostCalls = mostCalls.value_or(calls);
      if (calls <= *mostCalls &&
          (!best || getCost(mapping, target) < getCost(*best, target)))
        best = std::move(mapping);
    }
  }
  if (!best)
    return llvm::createStringError(refusal);
  return std::move(*best);
}
