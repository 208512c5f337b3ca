// The part of an expression that opens loops: a reduction's ranges, filter and
// term.

#include "ExpressionEmitter.h"
#include "Limits.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::frontend;

SmallVector<StringRef> frontend::getReductionNames() {
  SmallVector<StringRef> names;
  for (uint32_t value = 0; value <= getMaxEnumValForCombiner(); ++value)
    names.push_back(stringifyCombiner(static_cast<Combiner>(value)));
  return names;
}

bool ExpressionEmitter::isSize(const Expr &expr) const {
  return !expr.find([&](const Expr &part) {
    if (part.kind != Expr::Kind::Name)
      return part.kind == Expr::Kind::Read ||
             part.kind == Expr::Kind::Reduction;
    return !scope.sizes.findAxis(part.token) &&
           (findIndex(part.token) || scope.values.contains(part.token));
  });
}

Value ExpressionEmitter::emitBound(const Expr &bound) {
  llvm::SaveAndRestore inside(isInBound, true);
  Value value = emit(bound);
  if (value && isFloat(value))
    return error(bound.token, "a range needs integers, but this is a float; "
                              "use '//' or a cast such as 'int64'");
  // A reduction's uses may yet move to a corrected result, so make it one.
  if (value && value.getDefiningOp<ReduceOp>() && !isBool(value))
    return arith::AddIOp::create(builder, value.getLoc(), value,
                                 at(bound.token).integer(0));
  return value ? at(bound.token).toInteger(value) : nullptr;
}

/// Adds a loop's index to `body`, moves the builder there, and returns the
/// size.
Value ExpressionEmitter::openLoop(const Loop &loop, Block &body,
                                  bool hasPosition, Value &filter) {
  auto addIndex = [&] {
    builder.setInsertionPointToEnd(&body);
    indices.push_back({loop.index, body.addArgument(builder.getI64Type(),
                                                    locate(loop.index))});
    return indices.back().value;
  };
  // A range without a start means axes, even those that an index hides.
  if (!loop.start && isSize(*loop.stop)) {
    addIndex();
    return scope.sizes.emit(*loop.stop);
  }

  Arithmetic b = at(loop.index);
  Value start = loop.start ? emitBound(*loop.start) : b.integer(0);
  Value stop = start ? emitBound(*loop.stop) : nullptr;
  if (!stop)
    return nullptr;
  std::optional<Value> length =
      emitFixedLength(loop, scope.sizes, [&](const Expr &part) {
        return isSize(part) && !part.find([&](const Expr &name) {
          return name.kind == Expr::Kind::Name && findIndex(name.token);
        });
      });
  if (!length && hasPosition && body.getNumArguments() > 0)
    return error(loop.index, "a position cannot be counted if the length of "
                             "any range but the first varies");
  BlockArgument index = addIndex();
  varyingRanges.push_back(
      {loop.index, index, start, stop, length.has_value(), hasPosition});
  if (length)
    return *length;
  varyingRanges.back().tests = {b.compare(">=", index, start),
                                b.compare("<", index, stop)};
  for (Value holds : varyingRanges.back().tests)
    filter = filter ? b.create<arith::AndIOp>(filter, holds) : holds;
  return scope.sizes.emitConstant(loop.index, 0);
}

/// Emits a reduction's term and filter, yields them, and returns the term.
Value ExpressionEmitter::emitTerm(const Expr &reduction, Combiner combiner,
                                  Value filter) {
  llvm::SaveAndRestore guard(isGuarded, isGuarded || filter);
  Arithmetic b = at(reduction.token);
  for (const Expr *clause : llvm::drop_begin(reduction.operands)) {
    Value passes = emit(*clause);
    if (!passes)
      return nullptr;
    passes = b.toBool(passes);
    filter = filter ? b.create<arith::AndIOp>(filter, passes) : passes;
    isGuarded = true;
  }
  Value term = emit(*reduction.operands.front());
  if (!term)
    return nullptr;
  if (combiner == Combiner::Any || combiner == Combiner::All)
    term = b.toBool(term);
  else if (combiner == Combiner::Mean || combiner == Combiner::LogSumExp)
    term = b.toFloat(term);
  else
    term = b.toNumber(term);
  YieldOp::create(builder, locate(reduction.token), term, filter);
  return term;
}

Value ExpressionEmitter::emitReduction(const Expr &reduction) {
  StringRef name = reduction.token;
  std::optional<Combiner> combiner = symbolizeCombiner(name);
  if (!combiner)
    return error(name, "unknown reduction " + quote(name) +
                           suggest(name, getReductionNames()));
  return emitReduction(reduction, *combiner);
}

Value ExpressionEmitter::emitReduction(const Expr &reduction,
                                       Combiner combiner) {
  StringRef name = reduction.token;
  if (indices.size() + reduction.loops.size() > kMaxIndices) {
    (void)source.tooMany(name, "indices around one term", kMaxIndices);
    return nullptr;
  }
  auto names = llvm::map_to_vector(reduction.loops,
                                   [](Loop loop) { return loop.index; });

  // The op's type is its term's, so the body comes first.
  Region body;
  OpBuilder outside = builder;
  Block &block = body.emplaceBlock();
  bool isPosition =
      combiner == Combiner::ArgMax || combiner == Combiner::ArgMin;
  SmallVector<Value> ranges;
  Value filter;
  for (const Loop &loop : reduction.loops)
    if (!ranges.emplace_back(openLoop(loop, block, isPosition, filter)))
      return nullptr;
  Value term = emitTerm(reduction, combiner, filter);
  if (!term)
    return nullptr;
  indices.pop_back_n(names.size());
  builder = outside;

  auto op = ReduceOp::create(builder, locate(name),
                             isPosition ? builder.getI64Type() : term.getType(),
                             combiner, builder.getStrArrayAttr(names), ranges);
  op.getBodyRegion().takeBody(body);
  return op;
}
