#include "KGen/Schedule/ScheduleOps.h"

#include "KGen/Dialect/KGen/IR/ScanOps.h"
#include "KGen/Dialect/KGen/Transforms/FloatPieces.h"
#include "KGen/Dialect/KGen/Transforms/Merging.h"
#include "KGen/Dialect/KGen/Transforms/Precomputing.h"
#include "KGen/Dialect/KGen/Transforms/Repacking.h"
#include "KGen/Dialect/KGen/Transforms/Splitting.h"
#include "KGen/Dialect/KGen/Transforms/Tiling.h"
#include "KGen/Dialect/KGen/Utils/Precision.h"
#include "KGen/Dialect/Tile/IR/Team.h"
#include "KGen/Dialect/Tile/IR/TileAttrs.h"
#include "NamedSizes.h"
#include "WarpProducts.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::kgen;
using tile::Digit;
using tile::SpreadAttr;

constexpr int64_t kMaxSize = 1 << 20;

/// On the work items of a kernel whose tiles may start ahead of their rows.
constexpr StringLiteral kAlignedAttrName = "kgen.aligned";

ArrayAttr mlir::kgen::getNamedSizesAttr(MLIRContext *context,
                                        const NamedSizes &sizes) {
  Builder builder(context);
  SmallVector<Attribute> flat;
  for (auto [dim, size] : sizes)
    flat.append({dim, builder.getI64IntegerAttr(size)});
  return builder.getArrayAttr(flat);
}

bool mlir::kgen::isNamedSizes(ArrayAttr attribute) {
  DenseSet<Attribute> seen;
  for (size_t at = 0; at + 1 < attribute.size(); at += 2) {
    auto size = dyn_cast<IntegerAttr>(attribute[at + 1]);
    if (!isa<StringAttr>(attribute[at]) || !seen.insert(attribute[at]).second ||
        !size || !size.getType().isSignlessInteger(64) || size.getInt() < 1 ||
        size.getInt() > kMaxSize)
      return false;
  }
  return attribute.size() % 2 == 0;
}

NamedSizes mlir::kgen::getNamedSizes(ArrayAttr attribute) {
  NamedSizes sizes;
  for (size_t at = 0; at < attribute.size(); at += 2)
    sizes[cast<StringAttr>(attribute[at])] =
        cast<IntegerAttr>(attribute[at + 1]).getInt();
  return sizes;
}

static ParseResult parseNamedSizes(OpAsmParser &parser, ArrayAttr &attribute) {
  Builder &builder = parser.getBuilder();
  SmallVector<Attribute> flat;
  ParseResult result =
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        std::string dim;
        int64_t size = 0;
        if (parser.parseKeywordOrString(&dim) || parser.parseEqual() ||
            parser.parseInteger(size))
          return failure();
        flat.append(
            {builder.getStringAttr(dim), builder.getI64IntegerAttr(size)});
        return success();
      });
  attribute = builder.getArrayAttr(flat);
  return result;
}

static void printNamedSizes(OpAsmPrinter &printer, Operation *,
                            ArrayAttr attribute) {
  printer << '[';
  llvm::interleaveComma(getNamedSizes(attribute), printer, [&](auto entry) {
    printer.printKeywordOrString(entry.first);
    printer << " = " << entry.second;
  });
  printer << ']';
}

#define GET_OP_CLASSES
#include "KGen/Schedule/ScheduleOps.cpp.inc"

/// The kernel's dimensions, each with its size or, once tiled, its tile's.
static NamedSizes collectDims(KernelOp kernel) {
  NamedSizes dims;
  kernel.walk([&](Operation *op) {
    for (Value result : op->getResults())
      for (auto [position, dim] : llvm::enumerate(getDims(result)))
        dims[dim] = cast<ShapedType>(result.getType()).getDimSize(position);
  });
  return dims;
}

template <typename Names>
static LogicalResult checkNames(Operation *op, Names &&names,
                                const NamedSizes &dims) {
  for (StringAttr name : names) {
    if (dims.contains(name))
      continue;
    InFlightDiagnostic error = op->emitOpError()
                               << "names " << name
                               << ", but the kernel's dimensions are ";
    llvm::interleaveComma(llvm::make_first_range(dims), error);
    return error;
  }
  return success();
}

/// The loop over the work items; null until the kernel is tiled.
static scf::ForallOp getItems(KernelOp kernel) {
  auto loops = kernel.getOps<scf::ForallOp>();
  return loops.empty() ? nullptr : *loops.begin();
}

/// The dimension of a serial scan, or null.
static StringAttr findSerialDim(KernelOp kernel) {
  StringAttr dim;
  kernel.walk(
      [&](ScanOp scan) { dim = scan.getSerial() ? scan.getDimAttr() : dim; });
  return dim;
}

static bool hasScans(KernelOp kernel) {
  return kernel.walk([](ScanOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

/// Checks that an op comes after tiling, and that its choice is still open.
static LogicalResult checkOrder(Operation *op, KernelOp kernel,
                                StringRef choice) {
  if (!getItems(kernel))
    return op->emitOpError("must come after transform.kgen.tile");
  if (kernel->hasAttr(choice))
    return op->emitOpError("makes a choice that an earlier step has made");
  return success();
}

LogicalResult transform::RepackOp::applyTo(KernelOp kernel) {
  if (getItems(kernel))
    return emitOpError("must come before transform.kgen.tile");
  return repackInputs(
      kernel,
      {llvm::to_vector(getInputs()),
       llvm::to_vector(getOrder().value_or(ArrayRef<int64_t>()))},
      [&] { return emitOpError(); });
}

LogicalResult transform::MergeOp::applyTo(KernelOp kernel) {
  if (getItems(kernel))
    return emitOpError("must come before transform.kgen.tile");
  Merge merge{Dims(getDims().getAsRange<StringAttr>()),
              static_cast<int64_t>(getBefore()),
              static_cast<int64_t>(getAfter())};
  if (failed(checkNames(*this, merge.dims, collectDims(kernel))))
    return failure();
  if (StringRef obstacle = findObstacle(kernel, merge); !obstacle.empty())
    return emitOpError() << "cannot merge these dimensions: " << obstacle;
  mergeDims(kernel, merge);
  return success();
}

LogicalResult transform::SplitOp::applyTo(KernelOp kernel) {
  if (getItems(kernel))
    return emitOpError("must come before transform.kgen.tile");
  if (failed(checkNames(*this, ArrayRef(getDimAttr()), collectDims(kernel))))
    return failure();
  return splitKernel(kernel,
                     {getDimAttr(), static_cast<int64_t>(getWays()),
                      static_cast<int64_t>(getMultiple())},
                     [&] { return emitOpError(); });
}

LogicalResult transform::TileOp::applyTo(KernelOp kernel) {
  if (getItems(kernel) || kernel.getOps<WriteOp>().empty())
    return emitOpError("needs a kernel that is not tiled yet");
  NamedSizes dims = collectDims(kernel), chosen = getNamedSizes(getSizes());
  Dims serial;
  if (getSerial())
    llvm::append_range(serial, getSerial()->getAsRange<StringAttr>());
  NamedSizes align = getAlign() ? getNamedSizes(*getAlign()) : NamedSizes();
  if (failed(checkNames(*this, llvm::make_first_range(chosen), dims)) ||
      failed(checkNames(*this, llvm::make_first_range(align), dims)) ||
      failed(checkNames(*this, serial, dims)) || failed(checkScans(kernel)))
    return failure();

  TileSizes sizes;
  for (StringAttr dim : llvm::make_first_range(dims))
    sizes[dim] = std::max<int64_t>(chosen.lookup(dim), 1);
  for (Operation &op : kernel.getOps()) {
    for (Value result : op.getResults()) {
      int64_t elements = 1;
      for (StringAttr dim : getDims(result))
        if ((elements *= sizes[dim]) > kMaxSize * 16)
          return emitOpError("makes tiles of more than 2^24 elements");
    }
  }
  if (!align.empty() && hasScans(kernel))
    return emitOpError("cannot align the rows of a kernel with scans");
  for (auto [dim, multiple] : align)
    if (sizes[dim] % multiple != 0)
      return emitOpError() << "aligns " << dim << " to " << multiple
                           << ", which does not divide the tile's "
                           << sizes[dim];
  tileKernel(kernel, sizes, serial, TileSizes(align.begin(), align.end()));
  if (!align.empty())
    getItems(kernel)->setAttr(kAlignedAttrName, UnitAttr::get(getContext()));
  return success();
}

static LogicalResult refuseTwoClusters(Operation *op) {
  return op->emitOpError("cannot form clusters both to share a tile and to "
                         "take neighbouring work items");
}

/// Makes the kernel's team a cluster of `blocks`.
static LogicalResult formCluster(Operation *op, KernelOp kernel,
                                 const NamedSizes &threads, int64_t blocks) {
  if (hasScans(kernel))
    return op->emitOpError("cannot spread a kernel with scans over a cluster");
  auto counts = llvm::filter_to_vector(llvm::make_second_range(threads),
                                       [](int64_t count) { return count > 1; });
  if (counts.size() != 1 || counts.front() % (blocks * tile::kWarpSize) != 0)
    return op->emitOpError()
           << "needs threads along just one dimension, and whole warps of them "
              "for each of the cluster's "
           << blocks << " blocks";
  if (auto work = kernel->getAttrOfType<tile::WorkAttr>(tile::kWorkAttrName);
      work && work.getCluster() > 1)
    return refuseTwoClusters(op);
  kernel->setAttr(tile::kTeamBlocksAttrName,
                  Builder(op).getI64IntegerAttr(blocks));
  return success();
}

LogicalResult transform::DistributeOp::applyTo(KernelOp kernel) {
  NamedSizes dims = collectDims(kernel), threads = getNamedSizes(getThreads()),
             vectors = getNamedSizes(getVectors());
  if (failed(checkOrder(*this, kernel, tile::kLayoutAttrName)) ||
      failed(checkNames(*this, llvm::make_first_range(threads), dims)) ||
      failed(checkNames(*this, llvm::make_first_range(vectors), dims)))
    return failure();
  for (StringAttr dim : llvm::make_first_range(vectors))
    threads.try_emplace(dim, 1);
  if (StringAttr steps = findSerialDim(kernel); threads.lookup(steps) > 1)
    return emitOpError() << "cannot share " << steps
                         << " between threads, since a recurrence takes its "
                            "steps one after another";

  SmallVector<SpreadAttr> spreads;
  int64_t stride = 1, blocks = static_cast<int64_t>(getCluster());
  for (auto [dim, count] : threads) {
    int64_t vector = std::max<int64_t>(vectors.lookup(dim), 1);
    if (!llvm::isPowerOf2_64(count) || stride * count > kMaxThreads * blocks)
      return emitOpError() << "needs powers of two, and at most "
                           << kMaxThreads * blocks
                           << " threads in all, but has " << count << " along "
                           << dim;
    if (dims[dim] % (count * vector) != 0)
      return emitOpError() << "covers " << count << " x " << vector
                           << " elements along " << dim
                           << ", which does not divide the tile's "
                           << dims[dim];
    spreads.push_back(getSpread(
        dim, {Digit::registers(dims[dim] / (count * vector)),
              Digit::threads(count, stride), Digit::registers(vector)}));
    stride *= count;
  }
  if (blocks > 1 && failed(formCluster(*this, kernel, threads, blocks)))
    return failure();
  kernel->setAttr(tile::kLayoutAttrName,
                  tile::LayoutAttr::get(getContext(), spreads));
  return success();
}

/// Checks what depends on the types of a contraction's operands.
static LogicalResult checkTypes(Operation *op, linalg::ContractOp contract,
                                std::pair<StringAttr, int64_t> summed,
                                std::pair<StringAttr, int64_t> columns) {
  OperandTypes types(contract);
  if (needsPieces(contract))
    return op->emitOpError("needs transform.kgen.split_floats first, for a "
                           "product of float32 operands");
  auto refuse = [&](const Twine &needed, auto dim) {
    return op->emitOpError() << "needs " << needed << " along " << dim.first
                             << ", but the tile has " << dim.second;
  };
  if (summed.second % types.getDepth() != 0)
    return refuse("a multiple of " + Twine(types.getDepth()), summed);
  if (summed.second > types.getLongestStretch())
    return refuse("at most " + Twine(types.getLongestStretch()), summed);
  if (!types.allowsColumns(columns.second))
    return refuse("8, 24 or a multiple of 16", columns);
  return success();
}

/// Checks a contraction's tiles against wgmma's shapes, and adds the dimensions
/// that are laid out as its columns.
static LogicalResult checkShapes(transform::UseTensorCoresOp op,
                                 linalg::ContractOp contract, NamedSizes &dims,
                                 SetVector<StringAttr> &columns) {
  auto getTileDims = [&](Value value) {
    return llvm::filter_to_vector(
        getDims(value), [&](StringAttr dim) { return dims[dim] > 1; });
  };
  Value lhs = contract.getInputs()[0], rhs = contract.getInputs()[1];
  StringAttr rows = op.getRowsAttr();
  auto result = getTileDims(contract.getResult(0));
  auto summed = llvm::filter_to_vector(
      getReducedDims(contract), [&](StringAttr dim) { return dims[dim] > 1; });
  if (result.size() != 2 || summed.size() != 1 ||
      getTileDims(lhs).size() != 2 || getTileDims(rhs).size() != 2 ||
      !llvm::is_contained(result, rows) ||
      hasDim(lhs, rows) == hasDim(rhs, rows))
    return op.emitOpError()
           << "needs each contraction to be tiled as a product of two "
              "matrices, "
              "one of them with the rows "
           << rows << ", and tiles of 1 along its other dimensions";
  StringAttr column = result[result[0] == rows];
  if (dims[column] % 8 != 0 || dims[column] > 256)
    return op.emitOpError() << "needs a multiple of 8, up to 256, along "
                            << column << ", but the tile has " << dims[column];
  if (failed(checkTypes(op, contract, {summed[0], dims[summed[0]]},
                        {column, dims[column]})))
    return failure();
  columns.insert(column);
  columns.insert(summed[0]);
  return success();
}

LogicalResult transform::UseTensorCoresOp::applyTo(KernelOp kernel) {
  NamedSizes dims = collectDims(kernel);
  if (failed(checkOrder(*this, kernel, tile::kLayoutAttrName)) ||
      failed(checkNames(*this, ArrayRef(getRowsAttr()), dims)))
    return failure();
  if (hasScans(kernel))
    return emitOpError("needs a kernel without scans");
  // A TMA store cannot start at a negative coordinate.
  if (getItems(kernel)->hasAttr(kAlignedAttrName))
    return emitOpError("needs tiles without `align`");
  auto warpgroups = static_cast<int64_t>(getWarpgroups());
  if (getPingPong() && warpgroups != 2)
    return emitOpError("needs 2 warpgroups for ping_pong");
  int64_t sharing = getPingPong() ? 1 : warpgroups;
  int64_t rows = dims[getRowsAttr()];
  if (rows % (64 * sharing) != 0)
    return emitOpError() << "needs a multiple of " << 64 * sharing << " along "
                         << getRowsAttr() << ", but the tile has " << rows;

  SetVector<StringAttr> columns;
  WalkResult checked = kernel.walk([&](linalg::ContractOp contract) {
    return WalkResult(checkShapes(*this, contract, dims, columns));
  });
  if (checked.wasInterrupted())
    return failure();
  if (columns.empty())
    return emitOpError("needs a kernel with a contraction");

  // The accumulator of wgmma, from "Register Fragments" in the PTX manual.
  SmallVector<SpreadAttr> spreads{
      getSpread(getRowsAttr(), {Digit::threads(sharing, tile::kWarpgroupSize),
                                Digit::registers(rows / (64 * sharing)),
                                Digit::threads(4, tile::kWarpSize),
                                Digit::registers(2), Digit::threads(8, 4)})};
  for (StringAttr dim : columns)
    spreads.push_back(
        getSpread(dim, {Digit::registers(dims[dim] / 8), Digit::threads(4, 1),
                        Digit::registers(2)}));
  kernel->setAttr(tile::kLayoutAttrName,
                  tile::LayoutAttr::get(getContext(), spreads));
  kernel->setAttr(
      tile::kTensorCoresAttrName,
      tile::TensorCoresAttr::get(getContext(), getRowsAttr(), warpgroups,
                                 static_cast<int64_t>(getStages().value_or(0)),
                                 getPingPong(), getDirect()));
  return success();
}

LogicalResult transform::PromoteOp::applyTo(KernelOp kernel) {
  if (!kernel->hasAttr(tile::kTensorCoresAttrName))
    return emitOpError("must come after transform.kgen.use_tensor_cores");
  if (failed(checkOrder(*this, kernel, tile::kPromoteAttrName)))
    return failure();
  int64_t longest = INT64_MAX;
  kernel.walk([&](linalg::ContractOp contract) {
    longest = std::min(longest, OperandTypes(contract).getLongestStretch());
  });
  if (getEveryAttr().getInt() > longest)
    return emitOpError() << "lets tensor cores add " << getEvery()
                         << " terms, but these operands allow at most "
                         << longest;
  kernel->setAttr(tile::kPromoteAttrName, getEveryAttr());
  return success();
}

LogicalResult transform::PrecomputeOp::applyTo(KernelOp kernel) {
  if (getItems(kernel))
    return emitOpError("must come before transform.kgen.tile");
  return precomputeOperand(kernel, getNumberAttr().getInt(),
                           [&] { return emitOpError(); });
}

LogicalResult transform::SplitFloatsOp::applyTo(KernelOp kernel) {
  if (getItems(kernel))
    return emitOpError("must come before transform.kgen.tile");
  return splitFloats(kernel, [&] { return emitOpError(); });
}

LogicalResult transform::MultiplyInWarpsOp::applyTo(KernelOp kernel) {
  NamedSizes dims = collectDims(kernel);
  if (failed(checkOrder(*this, kernel, tile::kLayoutAttrName)) ||
      failed(checkNames(*this, ArrayRef(getRowsAttr()), dims)))
    return failure();
  if (hasScans(kernel) || getItems(kernel)->hasAttr(kAlignedAttrName))
    return emitOpError(
        "needs a kernel without scans, and tiles without `align`");
  if (auto work = kernel->getAttrOfType<tile::WorkAttr>(tile::kWorkAttrName);
      work && work.getCluster() > 1 && getCluster() > 1)
    return refuseTwoClusters(*this);
  return layOutWarpProducts(*this, kernel, dims, getNamedSizes(getWarps()),
                            getNamedSizes(getVectors()));
}

LogicalResult transform::AssignWorkOp::applyTo(KernelOp kernel) {
  if (failed(checkOrder(*this, kernel, tile::kWorkAttrName)))
    return failure();
  if (!getAlong() && (getBand() > 1 || getCluster() > 1 || getDescending()))
    return emitOpError("needs a dimension to go `along`");
  if (getCluster() > 1 && tile::getTeamBlocks(kernel) > 1)
    return refuseTwoClusters(*this);
  if (getAlong() &&
      failed(checkNames(*this, ArrayRef(getAlongAttr()), collectDims(kernel))))
    return failure();
  kernel->setAttr(
      tile::kWorkAttrName,
      tile::WorkAttr::get(getContext(), static_cast<int64_t>(getBlocks()),
                          getAlongAttr(), static_cast<int64_t>(getBand()),
                          static_cast<int64_t>(getCluster()), getDescending()));
  return success();
}

namespace {
struct ScheduleExtension
    : transform::TransformDialectExtension<ScheduleExtension> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ScheduleExtension)

  void init() {
    declareGeneratedDialect<linalg::LinalgDialect>();
    declareGeneratedDialect<scf::SCFDialect>();
    declareGeneratedDialect<tensor::TensorDialect>();
    declareGeneratedDialect<tile::TileDialect>();
    registerTransformOps<
#define GET_OP_LIST
#include "Dealer.h"
#include "KGen/Schedule/ScheduleOps.cpp.inc"
        >();
  }
};
} // namespace

void mlir::kgen::registerScheduleOps(DialectRegistry &registry) {
  registry.addExtensions<ScheduleExtension>();
}

#ifndef NDEBUG
// The packaged MLIR is built without assertions and so lacks this check, which
// its headers call when they are compiled with them.
void transform::detail::checkImplementsTransformOpInterface(StringRef,
                                                            MLIRContext *) {}
#endif
