#include "ElementEmitter.h"

#include "KGen/Conversion/Atomics.h"
#include "KGen/Conversion/Bits.h"
#include "KGen/Conversion/Names.h"
#include "KGen/Conversion/Philox.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/IR/RandomOps.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::loops;

Value ElementEmitter::getAddress(const Memory &memory, Type type,
                                 Value offset) {
  return LLVM::GEPOp::create(builder, memory.pointer.getType(),
                             getBitsType(type), memory.pointer,
                             ValueRange{offset});
}

/// Whether `subscript` is an index that stays below `size`.
static bool staysBelow(Value subscript, Value size) {
  Value range = getIndexSize(subscript);
  std::optional<int64_t> count =
      range ? getConstantIntValue(range) : std::nullopt;
  return range == size || (count && count <= getConstantIntValue(size));
}

ElementEmitter::Place ElementEmitter::locate(Value tensor,
                                             ValueRange subscripts) {
  Place place{createInteger(0), arith::ConstantIntOp::create(builder, 1, 1)};
  for (auto [subscript, size, bound] : llvm::zip_equal(
           subscripts, getTensorSizes(tensor), memories.at(tensor).sizes)) {
    Value at = mapping.lookup(subscript);
    place.offset = builder.createOrFold<arith::AddIOp>(
        builder.createOrFold<arith::MulIOp>(place.offset, bound), at);
    if (!staysBelow(subscript, size))
      place.isInside = builder.createOrFold<arith::AndIOp>(
          arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, at, bound),
          place.isInside);
  }
  return place;
}

Value ElementEmitter::read(Value tensor, Place place) {
  Type type = getElementTypeOrSelf(tensor), bits = getBitsType(type);
  auto load = [&]() -> Value {
    return LLVM::LoadOp::create(
        builder, bits, getAddress(memories.at(tensor), type, place.offset));
  };
  if (matchPattern(place.isInside, m_One()))
    return fromBits(builder, load(), type);

  auto test = scf::IfOp::create(builder, bits, place.isInside, true);
  builder.setInsertionPointToStart(test.thenBlock());
  scf::YieldOp::create(builder, load());
  builder.setInsertionPointToStart(test.elseBlock());
  scf::YieldOp::create(
      builder, arith::ConstantIntOp::create(builder, bits, 0).getResult());
  builder.setInsertionPointAfter(test);
  return fromBits(builder, test.getResult(0), type);
}

Value ElementEmitter::emitEarlier(EarlierOp earlier) {
  Value own = earlier->getParentOfType<StatementOp>();
  auto step = cast<BlockArgument>(earlier.getStep());
  Place place = locate(own, earlier.getSubscripts());
  Value isEarlier = arith::CmpIOp::create(
      builder, arith::CmpIPredicate::slt,
      mapping.lookup(earlier.getSubscripts()[step.getArgNumber()]),
      mapping.lookup(step));
  place.isInside =
      builder.createOrFold<arith::AndIOp>(isEarlier, place.isInside);
  return read(own, place);
}

void ElementEmitter::send(ScatterOp scatter, Value element) {
  Value base = scatter.getBase();
  Type stored = getElementTypeOrSelf(base);
  Place place = locate(base, scatter.getSend().getSubscripts());
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(
      scf::IfOp::create(builder, place.isInside, false).thenBlock());
  if (!scatter.assigns() && scatter.getDistinct()) {
    place.isInside = arith::ConstantIntOp::create(builder, 1, 1);
    Value old =
        builder.createOrFold<ConvertOp>(element.getType(), read(base, place));
    element = arith::getReductionOp(scatter.getKind(), builder,
                                    builder.getLoc(), old, element);
  }
  element = builder.createOrFold<ConvertOp>(stored, element);
  Value address = getAddress(memories.at(base), stored, place.offset);
  if (scatter.assigns() || scatter.getDistinct())
    LLVM::StoreOp::create(builder, toBits(builder, element), address);
  else
    emitAtomic(builder, scatter.getKind(), address, element);
}

/// Leaves out the ends of a loop where the filter says `index >= a` or
/// `index < b` with bounds from outside the reduction, as a `range` does.
void ElementEmitter::narrow(BlockArgument index, Value filter, Value &begin,
                            Value &end) {
  while (auto both = filter.getDefiningOp<arith::AndIOp>()) {
    if (!both.getRhs().getDefiningOp<arith::AndIOp>())
      narrow(index, both.getRhs(), begin, end);
    filter = both.getLhs();
  }
  auto compare = filter.getDefiningOp<arith::CmpIOp>();
  if (!compare || compare.getLhs() != index ||
      compare.getRhs().getParentBlock() == index.getOwner())
    return;
  Value bound = mapping.lookup(compare.getRhs());
  if (compare.getPredicate() == arith::CmpIPredicate::sge)
    begin = arith::MaxSIOp::create(builder, begin, bound);
  if (compare.getPredicate() == arith::CmpIPredicate::slt)
    end = arith::MinSIOp::create(builder, end, bound);
}

/// Emits a value of a reduction's body ahead of the loop that holds the rest.
Value ElementEmitter::emitAhead(Value value, Block &body,
                                DenseSet<Value> &emitted) {
  Operation *op = value.getDefiningOp();
  if (op && op->getBlock() == &body && emitted.insert(value).second) {
    op->walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        emitAhead(operand, body, emitted);
    });
    emitOp(*op);
  }
  return mapping.lookupOrNull(value);
}

/// Where the loop over an index of open size ends. Its bound can only have
/// folded away with a filter that is false.
Value ElementEmitter::emitLength(BlockArgument index) {
  Block &body = *index.getOwner();
  SmallVector<Value> pending(body.back().getOperands().drop_front());
  DenseSet<Value> seen, emitted;
  for (size_t next = 0; next < pending.size(); ++next) {
    Operation *op = pending[next].getDefiningOp();
    if (isa<arith::AndIOp>(op) && seen.insert(pending[next]).second)
      pending.insert(pending.begin() + next + 1, op->operand_begin(),
                     op->operand_end());
    if (auto test = dyn_cast<arith::CmpIOp>(op);
        test && test.getLhs() == index &&
        test.getPredicate() == arith::CmpIPredicate::slt)
      return emitAhead(test.getRhs(), body, emitted);
  }
  return createInteger(0);
}

/// A recurrence has few threads, so each needs many loads in flight.
static void unroll(scf::ForOp loop) {
  constexpr int32_t kTimes = 16;
  Builder builder(loop.getContext());
  auto times = LLVM::LoopUnrollAttr::get(loop.getContext(), {},
                                         builder.getI32IntegerAttr(kTimes), {},
                                         {}, {}, {}, {});
  loop->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       loop.getContext(), {}, {}, {}, times, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}, {}, {}));
}

/// Emits the loops over the indices from `dim` on, and returns the state after
/// them. `position` counts row-major over the earlier indices.
Accumulator::State ElementEmitter::emitTerms(ReduceOp reduce,
                                             Accumulator &accumulator,
                                             unsigned dim, Value position,
                                             ValueRange state) {
  Block &body = *reduce.getBody();
  if (dim == body.getNumArguments()) {
    YieldOp yield = emitBody(body);
    Accumulator::State next =
        accumulator.step(state, mapping.lookup(yield.getValue()), position);
    if (Value filter = yield.getFilter())
      for (auto [after, before] : llvm::zip_equal(next, state))
        after = arith::SelectOp::create(builder, mapping.lookup(filter), after,
                                        before);
    return next;
  }

  // Only the first range of a position may be open, so that size is not used.
  Value range = reduce.getSizes()[dim];
  Value size = isOpenSize(range) ? createInteger(0) : mapping.lookup(range);
  Value begin = createInteger(0), end = size;
  if (isOpenSize(range))
    end = emitLength(body.getArgument(dim));
  else if (Value filter = cast<YieldOp>(body.back()).getFilter())
    narrow(body.getArgument(dim), filter, begin, end);
  auto loop = scf::ForOp::create(builder, begin, end, createInteger(1), state);
  if (hasRecurrence(reduce) && dim + 1 == body.getNumArguments())
    unroll(loop);
  builder.setInsertionPointToStart(loop.getBody());
  mapping.map(body.getArgument(dim), loop.getInductionVar());
  describe(loop.getInductionVar(), cast<StringAttr>(reduce.getIndices()[dim]));
  for (Value partial : loop.getRegionIterArgs())
    describe(partial, stringifyCombiner(reduce.getCombiner()));
  position = builder.createOrFold<arith::AddIOp>(
      builder.createOrFold<arith::MulIOp>(position, size),
      loop.getInductionVar());
  scf::YieldOp::create(builder, emitTerms(reduce, accumulator, dim + 1,
                                          position, loop.getRegionIterArgs()));
  builder.setInsertionPointAfter(loop);
  return loop.getResults();
}

Value ElementEmitter::emitReduce(ReduceOp reduce) {
  Type termType = reduce.getBody()->getTerminator()->getOperand(0).getType();
  Accumulator accumulator(builder, reduce.getCombiner(), termType);
  Accumulator::State state = accumulator.start();
  return accumulator.finish(
      emitTerms(reduce, accumulator, 0, createInteger(0), state));
}

void ElementEmitter::emitOp(Operation &op) {
  if (auto load = dyn_cast<LoadOp>(op))
    mapping.map(
        load.getResult(),
        read(load.getSource(), locate(load.getSource(), load.getSubscripts())));
  else if (auto earlier = dyn_cast<EarlierOp>(op))
    mapping.map(earlier.getResult(), emitEarlier(earlier));
  else if (auto sent = dyn_cast<SendOp>(op))
    mapping.map(sent.getResult(), mapping.lookup(sent.getValue()));
  else if (auto random = dyn_cast<UniformOp>(op))
    mapping.map(random.getResult(),
                buildUniform(builder, mapping.lookup(random.getSeed()),
                             mapping.lookup(random.getCounter()),
                             random.getType()));
  else if (auto reduce = dyn_cast<ReduceOp>(op))
    mapping.map(reduce.getResult(), emitReduce(reduce));
  else
    builder.clone(op, mapping);
}

YieldOp ElementEmitter::emitBody(Block &body) {
  for (Operation &op : body.without_terminator())
    emitOp(op);
  return cast<YieldOp>(body.getTerminator());
}

Value ElementEmitter::emit(StatementOp statement) {
  return mapping.lookup(emitBody(*statement.getBody()).getValue());
}
