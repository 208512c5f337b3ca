// Evaluates one element of a statement: a loop for each index of a reduction,
// and a test around each access that may leave its tensor.

#ifndef KGEN_CONVERSION_KGENTOLOOPS_ELEMENTEMITTER_H
#define KGEN_CONVERSION_KGENTOLOOPS_ELEMENTEMITTER_H

#include "Accumulator.h"
#include "KGen/Conversion/KernelFunction.h"
#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::kgen::loops {

class ElementEmitter {
public:
  explicit ElementEmitter(ImplicitLocOpBuilder &builder) : builder(builder) {}

  /// Expects the statement's indices in `mapping`.
  Value emit(StatementOp statement);

  /// The address of the element at a row-major offset.
  Value getAddress(const Memory &memory, Type type, Value offset);

  /// Puts an element where the scatter's statement sent it.
  void send(ScatterOp scatter, Value element);

  /// What the values of the statement, and those around it, are in the kernel.
  IRMapping mapping;
  /// The statement's own result is among them.
  DenseMap<Value, Memory> memories;

private:
  struct Place {
    Value offset, isInside;
  };

  Value createInteger(int64_t value) {
    return arith::ConstantIntOp::create(builder, value, 64);
  }
  Place locate(Value tensor, ValueRange subscripts);
  Value read(Value tensor, Place place);
  Value emitEarlier(EarlierOp earlier);

  YieldOp emitBody(Block &body);
  Value emitReduce(ReduceOp reduce);
  void emitOp(Operation &op);
  Value emitAhead(Value value, Block &body, DenseSet<Value> &emitted);
  Value emitLength(BlockArgument index);
  void narrow(BlockArgument index, Value filter, Value &begin, Value &end);
  Accumulator::State emitTerms(ReduceOp reduce, Accumulator &accumulator,
                               unsigned dim, Value position, ValueRange state);

  ImplicitLocOpBuilder &builder;
};

} // namespace mlir::kgen::loops

#endif // KGEN_CONVERSION_KGENTOLOOPS_ELEMENTEMITTER_H
