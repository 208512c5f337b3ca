#include "Tape.h"

#include "KGen/Conversion/Names.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "Stages.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::ring;

/// In a loop this short, it pays to issue the remaining loads all at once.
constexpr double kMostUnrolledTrips = 8;

static int64_t getLoadedBytes(LLVM::LoadOp load) {
  return static_cast<int64_t>(DataLayout().getTypeSize(load.getType()));
}

/// Vectors are loaded from the tape whole, whatever their first alignment.
static unsigned getAlignment(LLVM::LoadOp load) {
  return llvm::MinAlign(getLoadedBytes(load), 16);
}

static void unrollFully(scf::ForOp loop) {
  MLIRContext *context = loop.getContext();
  auto unroll = LLVM::LoopUnrollAttr::get(
      context, {}, {}, {}, /*full=*/BoolAttr::get(context, true), {}, {}, {});
  loop->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       context, {}, {}, {}, unroll, {}, {}, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}));
}

Tape::Tape(StageOp stage, int64_t gridBlocks)
    : stage(stage), function(stage.getFunction()), gridBlocks(gridBlocks) {
  auto ring = stage->getParentOfType<LLVM::LLVMFuncOp>();
  DenseMap<Value, StringAttr> inputs;
  for (auto [parameter, value] : llvm::zip_equal(
           function.getArguments().drop_front(), stage.getArguments())) {
    steady[parameter] = value.getParentRegion() == &ring.getBody();
    if (auto own = dyn_cast<BlockArgument>(value); own && steady[parameter])
      inputs[parameter] = ring.getArgAttrOfType<StringAttr>(own.getArgNumber(),
                                                            kResidentAttrName);
  }
  Value block = function.getArgument(0);
  steady[block] = true;
  ranges.try_emplace(
      block, ConstantIntRanges::fromUnsigned(APInt(32, 0),
                                             APInt(32, stage.getBlocks() - 1)));
  function.walk([&](LLVM::LoadOp load) {
    if (StringAttr input = inputs.lookup(getBase(load.getAddr())))
      loads.push_back({load, input, countBytes(load)});
  });
}

/// Whether `value` is the same for every message.
bool Tape::isSteady(Value value) {
  if (auto known = steady.find(value); known != steady.end())
    return known->second;
  auto allSteady = [&](ValueRange values) {
    return llvm::all_of(values, [&](Value each) { return isSteady(each); });
  };
  Operation *op = value.getDefiningOp();
  scf::ForOp loop = scf::getForInductionVarOwner(value);
  bool result =
      loop ? allSteady(
                 loop->getOperands().take_front(loop.getNumControlOperands()))
           : op && op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
                 allSteady(op->getOperands());
  return steady[value] = result;
}

ConstantIntRanges Tape::getRange(Value value) {
  if (auto known = ranges.find(value); known != ranges.end())
    return known->second;
  auto range = ConstantIntRanges::maxRange(
      ConstantIntRanges::getStorageBitwidth(value.getType()));
  if (auto op = value.getDefiningOp<InferIntRangeInterface>())
    op.inferResultRanges(
        llvm::map_to_vector<2>(op->getOperands(),
                               [&](Value each) { return getRange(each); }),
        [&](Value result, const ConstantIntRanges &inferred) {
          if (result == value)
            range = inferred;
        });
  return ranges.try_emplace(value, range).first->second;
}

/// An upper bound.
std::optional<double> Tape::countTrips(scf::ForOp loop) {
  if (!isSteady(loop.getInductionVar()))
    return std::nullopt;
  double span = getRange(loop.getUpperBound()).smax().signedRoundToDouble() -
                getRange(loop.getLowerBound()).smin().signedRoundToDouble();
  double step = getRange(loop.getStep()).smin().signedRoundToDouble();
  return std::max(std::ceil(span / std::max(step, 1.0)), 1.0);
}

std::optional<double> Tape::countBytes(LLVM::LoadOp load) {
  if (!isSteady(load.getAddr()))
    return std::nullopt;
  auto bytes =
      static_cast<double>(getLoadedBytes(load) * stage.getThreads() *
                          llvm::divideCeil(stage.getBlocks(), gridBlocks));
  for (Operation *around = load->getParentOp(); around != function;
       around = around->getParentOp()) {
    if (auto branch = dyn_cast<scf::IfOp>(around);
        branch && isSteady(branch.getCondition()))
      continue;
    auto loop = dyn_cast<scf::ForOp>(around);
    std::optional<double> trips = loop ? countTrips(loop) : std::nullopt;
    if (!trips)
      return std::nullopt;
    bytes *= *trips;
  }
  return bytes;
}

/// Emits, ahead of `load`, the address of what it reads on the tape.
Value Tape::getPlace(LLVM::LoadOp load, Value tape, int64_t offset) {
  ImplicitLocOpBuilder builder(load.getLoc(), load);
  Integer place(builder,
                NVVM::ThreadIdXOp::create(builder, builder.getI32Type()));
  int64_t stride = stage.getThreadsAttr().getInt();
  for (auto loop = load->getParentOfType<scf::ForOp>(); loop;
       loop = loop->getParentOfType<scf::ForOp>()) {
    Integer trip = (place.like(loop.getInductionVar()) - loop.getLowerBound()) /
                   loop.getStep();
    place = place + trip.to(32) * stride;
    double trips = *countTrips(loop);
    stride *= static_cast<int64_t>(trips);
    if (trips <= kMostUnrolledTrips && loop.getStaticTripCount())
      unrollFully(loop);
  }
  if (stage.getBlocksAttr().getInt() > gridBlocks)
    place = place + place.like(function.getArgument(0)) / gridBlocks * stride;
  return LLVM::GEPOp::create(builder, tape.getType(), builder.getI8Type(), tape,
                             ValueRange{place * getLoadedBytes(load) + offset});
}

namespace {
/// Copies the part of a function that leads to some loads, and stores what they
/// read.
class Recorder {
public:
  Recorder(LLVM::LLVMFuncOp function,
           const llvm::MapVector<Operation *, Value> &places)
      : function(function), places(places),
        builder(function.getLoc(), function) {
    for (auto [load, place] : places) {
      need(load);
      need(place.getDefiningOp());
    }
  }

  /// Calls `pass` with the number of each parameter that the copy takes, apart
  /// from the block's.
  LLVM::LLVMFuncOp build(function_ref<void(unsigned)> pass) {
    LLVM::LLVMFuncOp copy = builder.cloneWithoutRegions(function);
    copy.setName((function.getName() + "_record").str());
    Block *body = builder.createBlock(&copy.getBody());
    for (BlockArgument parameter : function.getArguments()) {
      unsigned number = parameter.getArgNumber();
      if (number > 0 && llvm::none_of(parameter.getUsers(), [&](Operation *op) {
            return needed.contains(op);
          }))
        continue;
      mapping.map(parameter,
                  body->addArgument(parameter.getType(), parameter.getLoc()));
      if (number > 0)
        pass(number);
    }
    updateType(copy);
    copyRegion(function.getBody(), copy.getBody());
    LLVM::ReturnOp::create(builder, ValueRange());
    return copy;
  }

private:
  void need(Operation *op) {
    if (!op || op == function || !needed.insert(op).second)
      return;
    need(op->getParentOp());
    ValueRange operands = op->getOperands();
    if (auto loop = dyn_cast<scf::ForOp>(op))
      operands = operands.take_front(loop.getNumControlOperands());
    for (Value operand : operands)
      need(operand.getDefiningOp());
  }

  void copyRegion(Region &from, Region &to) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(&to.front());
    for (Operation &op : from.getOps())
      if (needed.contains(&op))
        copyOp(&op);
  }

  void copyOp(Operation *op) {
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      auto copy = scf::ForOp::create(
          builder, mapping.lookup(loop.getLowerBound()),
          mapping.lookup(loop.getUpperBound()), mapping.lookup(loop.getStep()));
      mapping.map(loop.getInductionVar(), copy.getInductionVar());
      return copyRegion(loop.getRegion(), copy.getRegion());
    }
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      auto copy =
          scf::IfOp::create(builder, mapping.lookup(branch.getCondition()),
                            /*withElseRegion=*/true);
      copyRegion(branch.getThenRegion(), copy.getThenRegion());
      return copyRegion(branch.getElseRegion(), copy.getElseRegion());
    }
    Operation *copy = builder.clone(*op, mapping);
    if (Value place = places.lookup(op))
      LLVM::StoreOp::create(builder, copy->getResult(0), mapping.lookup(place),
                            getAlignment(cast<LLVM::LoadOp>(op)));
  }

  LLVM::LLVMFuncOp function;
  const llvm::MapVector<Operation *, Value> &places;
  ImplicitLocOpBuilder builder;
  DenseSet<Operation *> needed;
  IRMapping mapping;
};
} // namespace

void Tape::record(ArrayRef<Load> chosen) {
  ImplicitLocOpBuilder builder(stage.getLoc(), stage->getParentOp());
  Value tape = function.getBody().addArgument(
      builder.getType<LLVM::LLVMPointerType>(3), stage.getLoc());
  describe(tape, "on_chip");
  updateType(function);
  llvm::MapVector<Operation *, Value> places;
  int64_t bytes = 0;
  for (const Load &load : chosen) {
    places[load.op] = getPlace(load.op, tape, bytes);
    bytes += static_cast<int64_t>(*load.bytes);
  }
  stage.getArgumentsMutable().append(
      AllocOp::create(builder, tape.getType(), bytes).getResult());

  SmallVector<Value> arguments;
  LLVM::LLVMFuncOp recorder =
      Recorder(function, places).build([&](unsigned number) {
        arguments.push_back(stage.getArguments()[number - 1]);
      });
  StageOp::create(builder, recorder.getName(), arguments, stage.getBlocks(),
                  stage.getThreads());

  for (auto [op, place] : places) {
    auto load = cast<LLVM::LoadOp>(op);
    load.getAddrMutable().set(place);
    load.setInvariant(false);
    load.setAlignment(getAlignment(load));
  }
}
