// A product's tile is in registers just once. Reducing its rows or its columns
// there spares a second pass over the result, and often a float32 copy of it.

#include "FormedKernel.h"
#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Utils/Scans.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_FUSESTATISTICSPASS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

/// Past this, a second pass costs less than the tiles that fusion rules out.
constexpr double kLongestSum = 4096;
/// Thinner products stream their weights, which needs a kernel of its own.
constexpr double kShortestSide = 128;
/// Each statistic's state stays in registers beside the tile.
constexpr size_t kMostStatistics = 4;

namespace {

/// For each of a statement's indices, the product's dimension that it is.
using Places = SmallVector<size_t>;

/// A product's kernel, and those after it that have joined so far.
struct Fusion {
  Fusion(StatementOp product, size_t along)
      : product(product), shape(product.getSizes()), along(along) {}

  bool tryAdd(const FormedKernel &next);
  bool trace(StatementOp statement, const Places &places, bool isElementwise);
  bool traceLoads(Block &body, const DenseMap<Value, size_t> &known,
                  bool isElementwise);

  StatementOp product;
  ValueRange shape;
  /// The dimension that all the statistics reduce.
  size_t along;
  FormedKernel kernel;
  size_t statistics = 0;
  DenseMap<llvm::PointerIntPair<Operation *, 1, bool>, Places> traced;
};

} // namespace

/// Whether a reduction multiplies two matrices that tensor cores take.
static bool isNarrowProduct(ReduceOp reduction) {
  auto loads = llvm::to_vector(reduction.getOps<LoadOp>());
  return reduction.getCombiner() == Combiner::Sum &&
         reduction.getSizes().size() == 1 &&
         getExpectedCount(reduction.getSizes()) <= kLongestSum &&
         loads.size() == 2 && !reduction.getOps<arith::MulFOp>().empty() &&
         llvm::all_of(loads, [](LoadOp load) {
           return load.getType().isFloat() &&
                  load.getType().getIntOrFloatBitWidth() <= 16;
         });
}

/// The one product that a kernel evaluates, or null.
static StatementOp findProduct(const FormedKernel &kernel) {
  auto reducing = llvm::filter_to_vector(
      kernel.collectStatements(),
      [](StatementOp each) -> bool { return getReduction(each); });
  if (reducing.size() != 1 || matchScan(reducing.front()) ||
      !isNarrowProduct(getReduction(reducing.front())))
    return {};
  ValueRange shape = reducing.front().getSizes();
  if (shape.size() < 2 || getExpectedCount(shape.drop_back()) < kShortestSide ||
      getExpectedCount(shape.back()) < kShortestSide)
    return {};
  return reducing.front();
}

/// Follows the loads of statements that the kernel evaluates.
bool Fusion::traceLoads(Block &body, const DenseMap<Value, size_t> &known,
                        bool isElementwise) {
  for (LoadOp load : body.getOps<LoadOp>()) {
    if (!kernel.evaluates(load.getSource()))
      continue;
    Places places;
    for (auto [position, subscript] : llvm::enumerate(load.getSubscripts())) {
      if (!isPlainSubscript(load, position) || !known.contains(subscript))
        return false;
      places.push_back(known.at(subscript));
    }
    if (!trace(load.getSource().getDefiningOp<StatementOp>(), places,
               isElementwise))
      return false;
  }
  return true;
}

/// Whether a statement needs only the product's own element, or else one pass
/// along `along` that no element waits for.
bool Fusion::trace(StatementOp statement, const Places &places,
                   bool isElementwise) {
  auto [earlier, isNew] =
      traced.try_emplace({statement, isElementwise}, places);
  if (!isNew)
    return earlier->second == places;
  DenseMap<Value, size_t> known;
  for (auto [index, place] :
       llvm::zip(statement.getBody()->getArguments(), places))
    known[index] = place;
  ReduceOp reduction = getReduction(statement);
  if (!reduction)
    return traceLoads(*statement.getBody(), known, isElementwise);
  if (statement == product)
    return llvm::equal(places, llvm::seq(shape.size()));
  if (isElementwise || matchScan(statement) ||
      !llvm::equal(reduction.getSizes(), shape.slice(along, 1)) ||
      places.size() + 1 != shape.size() || llvm::is_contained(places, along) ||
      ++statistics > kMostStatistics)
    return false;
  known[reduction.getBody()->getArgument(0)] = along;
  return traceLoads(*reduction.getBody(), known, /*isElementwise=*/true);
}

bool Fusion::tryAdd(const FormedKernel &next) {
  llvm::append_range(kernel.stored, next.stored);
  return llvm::all_of(next.stored, [&](StatementOp statement) {
    auto places = llvm::to_vector(llvm::seq(shape.size()));
    SmallVector<Value> sizes = shape;
    bool isElement = statement.getSizes().size() == shape.size();
    if (!isElement) {
      places.erase(places.begin() + along);
      sizes.erase(sizes.begin() + along);
    }
    return llvm::equal(statement.getSizes(), sizes) &&
           trace(statement, places, isElement);
  });
}

/// Joins the kernels that follow the first to it, up to the last statistic of
/// its product. Says whether there was one.
static bool fuseAlong(size_t along, StatementOp product,
                      MutableArrayRef<FormedKernel> kernels) {
  Fusion fusion(product, along);
  size_t end = 0;
  for (auto [number, next] : llvm::enumerate(kernels)) {
    size_t before = fusion.statistics;
    SetVector<Value> read = next.collectTensors();
    bool isRelated =
        number == 0 || llvm::any_of(kernels.front().stored, [&](Value each) {
          return read.contains(each);
        });
    if (!isRelated || !fusion.tryAdd(next))
      break;
    if (fusion.statistics > before)
      end = number + 1;
  }
  if (end == 0)
    return false;
  for (FormedKernel &next : kernels.slice(1, end - 1))
    llvm::append_range(kernels.front().stored, std::exchange(next.stored, {}));
  for (StatementOp statement : kernels.front().stored)
    if (along == 0 && statement.getSizes().size() == 1)
      statement->setAttr(kColumnsAttrName,
                         UnitAttr::get(statement.getContext()));
  return true;
}

static void fuseStatistics(OperatorOp op) {
  if (hasDependentElements(op))
    return;
  SmallVector<FormedKernel> kernels = collectKernels(op);
  for (auto [number, kernel] : llvm::enumerate(kernels)) {
    StatementOp product = findProduct(kernel);
    if (!product)
      continue;
    size_t last = product.getSizes().size() - 1;
    auto rest = MutableArrayRef(kernels).drop_front(number);
    if (!fuseAlong(last, product, rest) &&
        !(last == 1 && fuseAlong(0, product, rest)))
      continue;
    for (StatementOp statement : llvm::to_vector(kernel.stored)) {
      FormedKernel others = kernel;
      llvm::erase(others.stored, statement);
      if (isPrivate(statement, others, kernels)) {
        statement->removeAttr(kKernelAttrName);
        kernel = others;
      }
    }
  }
  numberKernels(kernels);
}

namespace {
struct FuseStatistics
    : mlir::kgen::impl::FuseStatisticsPassBase<FuseStatistics> {
  void runOnOperation() override {
    llvm::for_each(getOperation().getOps<OperatorOp>(), fuseStatistics);
  }
};
} // namespace
