#include "RaggedRow.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;
using arith::CmpIPredicate;

static int64_t getBytes(VectorType type) {
  return type.getNumElements() * type.getElementTypeBitWidth() / 8;
}

static Value getZero(ImplicitLocOpBuilder &builder, Type type) {
  return arith::ConstantOp::create(builder, builder.getZeroAttr(type));
}

Value tile::loadIf(Value condition, VectorType type, Value address,
                   Thread &thread) {
  auto load = [&]() -> Registers {
    return {LLVM::LoadOp::create(thread.builder, type, address, getBytes(type),
                                 /*isVolatile=*/false, /*isNonTemporal=*/false,
                                 /*isInvariant=*/true)};
  };
  auto zeros = [&]() -> Registers { return {getZero(thread.builder, type)}; };
  return (condition ? thread.choose(condition, type, load, zeros) : load())
      .front();
}

RaggedRow::RaggedRow(Thread &thread, const Memory &memory,
                     MemRefType memoryType, ValueRange subscripts,
                     VectorType type, Value isActive)
    : thread(thread), builder(thread.builder),
      span(builder, memory, memoryType), type(type),
      width(type.getNumElements()), start(builder, 0),
      length(builder, memory.sizes.back()),
      isActive(isActive ? thread.wrap(isActive) : Integer(builder, 1, 1)),
      isAligned(this->isActive) {
  SmallVector<Value> row;
  for (Value subscript : subscripts.drop_back())
    row.push_back(thread.getScalar(subscript));
  row.push_back(Integer(builder, 0));
  start = span.lead + getOffset(builder, memory, row);

  ArrayRef<Digit> digits =
      getLayout(subscripts.back().getType()).getSpreads().front().getDigits();
  Integer first = thread.getScalar(subscripts.back());
  for (int64_t number = 0; number < countRegisters(digits); number += width)
    columns.push_back(first + getPosition(digits, 0, number));
  isAligned = ((start + first) % width).equals(0);
}

Value RaggedRow::getAddress(Integer column, int64_t lane) {
  Value address = span.start;
  for (Value elements : {start, column, column.like(lane)})
    address = LLVM::GEPOp::create(builder, address.getType(),
                                  type.getElementType(), address, elements);
  return address;
}

/// The tests go through one word of bits, since LLVM hoists what two rare paths
/// share, and 64-bit columns for every lane would take most of the registers.
Integer RaggedRow::isInside(Integer column, int64_t lane) {
  auto getBitsBelow = [&](Integer count) {
    return thread.i32(1).apply<arith::ShLIOp>(count.max(0).min(width).to(32)) -
           1;
  };
  Integer bits = getBitsBelow(length - column) &
                 (getBitsBelow(column.like(0) - column) ^ -1);
  return isActive & (bits & (1 << lane)).compare(CmpIPredicate::ne, 0);
}

Integer RaggedRow::isWhole(Integer column) {
  return column.compare(CmpIPredicate::ult, (length - (width - 1)).max(0));
}

Integer RaggedRow::isTouched(Integer column) {
  return isActive & (column + (width - 1))
                        .compare(CmpIPredicate::ult, length + (width - 1));
}

Value RaggedRow::loadElements(Integer column) {
  Registers elements;
  for (int64_t lane : llvm::seq(width)) {
    Value one = loadIf(isInside(column, lane),
                       VectorType::get(1, type.getElementType()),
                       getAddress(column, lane), thread);
    elements.push_back(vector::ExtractOp::create(builder, one, 0));
  }
  return vector::FromElementsOp::create(builder, type, elements);
}

Value RaggedRow::clearOutside(Value vector, Integer column) {
  auto keep = [&]() -> Registers { return {vector}; };
  auto clear = [&]() -> Registers {
    Registers elements;
    for (int64_t lane : llvm::seq(width))
      elements.push_back(arith::SelectOp::create(
          builder, isInside(column, lane),
          vector::ExtractOp::create(builder, vector, lane),
          getZero(builder, type.getElementType())));
    return {vector::FromElementsOp::create(builder, type, elements)};
  };
  Integer isEdge = isTouched(column) & isWhole(column).equals(0);
  return thread.choose(isEdge, type, clear, keep).front();
}

/// The head and the tail are vectors too, which take in elements of the
/// neighbouring rows. Gathering them would make the whole warp wait twice.
SmallVector<Value> RaggedRow::load() {
  Integer end = start + columns.back().min(length - 1) + width;
  Integer staysInTensor = (span.length % width).equals(0) |
                          end.compare(CmpIPredicate::sle, span.length);
  auto asVectors = [&] {
    return llvm::map_to_vector(columns, [&](Integer column) {
      return loadIf(isTouched(column) & (length > 0), type, getAddress(column),
                    thread);
    });
  };
  auto asElements = [&] {
    return llvm::map_to_vector(
        columns, [&](Integer column) { return loadElements(column); });
  };
  Registers vectors = thread.choose(isAligned & staysInTensor,
                                    SmallVector<Type>(columns.size(), type),
                                    asVectors, asElements);
  for (auto [vector, column] : llvm::zip(vectors, columns))
    vector = clearOutside(vector, column);
  return vectors;
}

void RaggedRow::store(ArrayRef<Value> vectors) {
  for (auto [vector, column] : llvm::zip(vectors, columns)) {
    auto asVector = [&]() -> Registers {
      LLVM::StoreOp::create(builder, vector, getAddress(column),
                            getBytes(type));
      return {};
    };
    auto asElements = [&]() -> Registers {
      thread.when(isTouched(column), [&] {
        for (int64_t lane : llvm::seq(width))
          thread.when(isInside(column, lane), [&] {
            LLVM::StoreOp::create(
                builder, vector::ExtractOp::create(builder, vector, lane),
                getAddress(column, lane), getBytes(type) / width);
          });
      });
      return {};
    };
    thread.choose(isActive & isAligned & isWhole(column), {}, asVector,
                  asElements);
  }
}
