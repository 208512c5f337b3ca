#include "IndexRanges.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen::frontend;

/// The size of the dimensions that `index` subscripts bare, or null if none.
static Value inferFromReads(StringRef index, ArrayRef<BareSubscript> subscripts,
                            SizeEmitter &sizes) {
  bool onlyBounds = llvm::all_of(subscripts, [&](const BareSubscript &use) {
    return use.index != index || use.isInBound;
  });
  const BareSubscript *first = nullptr;
  for (const BareSubscript &use : subscripts) {
    if (use.index != index || use.isInBound != onlyBounds)
      continue;
    if (!first)
      first = &use;
    sizes.requireSame(first->size, use.size, use.index,
                      llvm::formatv("index '{0}' runs over dimension {1} of "
                                    "'{2}' and dimension {3} of '{4}'",
                                    index, first->dimension, first->tensor,
                                    use.dimension, use.tensor));
  }
  return first ? first->size : nullptr;
}

FailureOr<SmallVector<Value>>
mlir::kgen::frontend::inferRanges(const Statement &statement,
                                  const TensorDeclaration *output,
                                  ArrayRef<BareSubscript> subscripts,
                                  SizeEmitter &sizes, SourceFile &source) {
  ArrayRef<StringRef> indices = statement.indices;
  SmallVector<Value> ranges(indices.size());
  // A scatter's index takes the first dimension that it subscripts bare.
  for (size_t dimension = output ? output->shape.size() : 0; dimension-- > 0;) {
    const Expr &subscript = *statement.subscripts[dimension];
    size_t position = llvm::find(indices, subscript.token) - indices.begin();
    if (subscript.kind == Expr::Kind::Name && position < indices.size() &&
        !(ranges[position] = sizes.emit(*output->shape[dimension])))
      return failure();
  }

  for (const Loop &loop : statement.loops) {
    size_t position = llvm::find(indices, loop.index) - indices.begin();
    if (position == indices.size())
      return source.error(loop.index,
                          quote(loop.index) + " is not an index of " +
                              quote(statement.target) +
                              "; to add over it, write 'sum(... for " +
                              loop.index + " in ...)'");
    if (loop.start)
      return source.error(loop.start->token,
                          "a statement's index starts at 0; only a reduction's "
                          "range may have a start");
    Value stated = sizes.emit(*loop.stop);
    if (!stated)
      return failure();
    if (!output || statement.isScatter)
      ranges[position] = stated;
    sizes.requireSame(ranges[position], stated, loop.index,
                      "index " + quote(loop.index) +
                          " runs over the shape of " + quote(statement.target) +
                          " and over a stated range");
  }

  for (auto [range, index] : llvm::zip_equal(ranges, indices))
    if (!range && !(range = inferFromReads(index, subscripts, sizes)))
      return source.error(
          index, "cannot tell the range of index " + quote(index) +
                     "; end the statement with 'for " + index + " in SIZE'");
  return ranges;
}
