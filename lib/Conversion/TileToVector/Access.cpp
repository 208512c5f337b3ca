// A subscript that is the same for a whole row is checked once. One that moves
// is checked at both ends, and only a row that crosses an edge needs a mask.

#include "Access.h"

#include "KGen/Conversion/Addressing.h"
#include "KGen/Conversion/Atomics.h"
#include "KGen/Conversion/Bits.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "Rows.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

template <typename AccessOp>
static std::optional<Steps> getSteps(AccessOp op, StringAttr dim,
                                     ProgressionAnalysis &progressions) {
  int64_t width = getTileSize(op.getValue().getType(), dim);
  Steps steps;
  // The innermost dimension that has more than one element must step by one,
  // and no other may move.
  int64_t wanted = 1;
  MemRefType type = op.getMemory().getType();
  SmallVector<int64_t> strides = getStrides(type);
  for (auto [subscript, size, stride] : llvm::reverse(
           llvm::zip_equal(op.getSubscripts(), type.getShape(), strides))) {
    std::optional<Progression> found = progressions.get(subscript, dim, width);
    if (!found || (found->step != wanted && !(found->step == 0 && size == 1)) ||
        (found->step != 0 && stride != 1))
      return std::nullopt;
    wanted -= found->step;
    steps.insert(steps.begin(), found->step);
  }
  return wanted == 0 ? std::optional(steps) : std::nullopt;
}

std::optional<Steps>
tile::getContiguousSteps(Operation *access, StringAttr dim,
                         ProgressionAnalysis &progressions) {
  if (auto load = dyn_cast<tile::LoadOp>(access))
    return getSteps(load, dim, progressions);
  return getSteps(cast<StoreOp>(access), dim, progressions);
}

namespace {

class AccessBuilder {
public:
  /// `type` is that of the value in registers.
  AccessBuilder(ImplicitLocOpBuilder &builder, const Access &access, Type type)
      : builder(builder), bits(getBitsType(type)),
        alignment(getElementTypeOrSelf(bits).getIntOrFloatBitWidth() / 8),
        isInside(arith::ConstantIntOp::create(builder, 1, 1)) {

    for (auto [dim, size] : llvm::enumerate(access.memory.sizes)) {
      Value subscript = access.subscripts[dim];
      if (!subscript.getType().isInteger(64))
        subscript = arith::ExtSIOp::create(builder, size.getType(), subscript);

      if (access.inBounds[dim])
        continue;
      if (access.steps.empty() || access.steps[dim] == 0)
        isInside = both(isInside, isBelow(subscript, size));
      else
        edge = Edge{subscript, size};
    }
    address = LLVM::GEPOp::create(
        builder, access.memory.pointer.getType(), getElementTypeOrSelf(bits),
        access.memory.pointer,
        Value(getOffset(builder, access.memory, access.subscripts)));
  }

  Value load() {
    // Reading zeros in place of a row that is outside saves a branch.
    Value source = address;
    if (!matchPattern(isInside, m_One()))
      source = arith::SelectOp::create(builder, isInside, address, getZeros());
    auto loadWhole = [&]() -> Value {
      return LLVM::LoadOp::create(builder, bits, source, alignment);
    };
    if (!edge)
      return loadWhole();

    auto branch = scf::IfOp::create(builder, bits, staysInside(), true);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(branch.thenBlock());
    scf::YieldOp::create(builder, loadWhole());
    builder.setInsertionPointToStart(branch.elseBlock());
    Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(bits));
    Value part = LLVM::MaskedLoadOp::create(builder, bits, source, getMask(),
                                            zero, alignment);
    scf::YieldOp::create(builder, part);
    return branch.getResult(0);
  }

  void store(Value value) {
    OpBuilder::InsertionGuard guard(builder);
    if (!matchPattern(isInside, m_One()))
      builder.setInsertionPointToStart(
          scf::IfOp::create(builder, isInside, false).thenBlock());
    if (edge) {
      auto branch = scf::IfOp::create(builder, staysInside(), true);
      builder.setInsertionPointToStart(branch.elseBlock());
      LLVM::MaskedStoreOp::create(builder, value, address, getMask(),
                                  alignment);
      builder.setInsertionPointToStart(branch.thenBlock());
    }
    LLVM::StoreOp::create(builder, value, address, alignment);
  }

  void combine(arith::AtomicRMWKind kind, Value element) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(
        scf::IfOp::create(builder, isInside, false).thenBlock());
    emitAtomic(builder, kind, address, element);
  }

private:
  /// The moving subscript, which may leave its dimension.
  struct Edge {
    Value first, size;
  };

  Value constant(int64_t value) {
    return arith::ConstantIntOp::create(builder, value, 64);
  }
  Value add(Value a, Value b) {
    return builder.createOrFold<arith::AddIOp>(a, b);
  }
  Value both(Value a, Value b) {
    return builder.createOrFold<arith::AndIOp>(a, b);
  }
  /// Unsigned, so a negative subscript is not.
  Value isBelow(Value subscript, Value size) {
    return arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, subscript,
                                 size);
  }

  int64_t getWidth() { return cast<VectorType>(bits).getNumElements(); }

  Value staysInside() {
    Value last = add(edge->first, constant(getWidth() - 1));
    return both(isBelow(edge->first, edge->size), isBelow(last, edge->size));
  }

  Value getMask() {
    Value lanes = arith::ConstantOp::create(
        builder,
        builder.getI64VectorAttr(llvm::to_vector(llvm::seq(getWidth()))));
    return isBelow(add(splat(builder, edge->first, bits), lanes),
                   splat(builder, edge->size, bits));
  }

  /// The address of zeros enough for any row.
  Value getZeros() {
    constexpr StringLiteral name = "kgen.zeros";
    auto module =
        builder.getBlock()->getParentOp()->getParentOfType<ModuleOp>();
    auto zeros = module.lookupSymbol<LLVM::GlobalOp>(name);
    if (!zeros) {
      OpBuilder::InsertionGuard guard(builder);
      builder.setInsertionPointToStart(module.getBody());
      Type i64 = builder.getI64Type();
      zeros = LLVM::GlobalOp::create(
          builder, LLVM::LLVMArrayType::get(i64, kMostTileElements),
          /*isConstant=*/true, LLVM::Linkage::Private, name,
          builder.getZeroAttr(RankedTensorType::get(kMostTileElements, i64)));
    }
    return LLVM::AddressOfOp::create(builder, zeros);
  }

  ImplicitLocOpBuilder &builder;
  Type bits;
  unsigned alignment;
  /// Whether the subscripts that do not move are in range.
  Value isInside;
  std::optional<Edge> edge;
  Value address;
};

} // namespace

Value tile::emitLoad(ImplicitLocOpBuilder &builder, const Access &access,
                     Type type) {
  return fromBits(builder, AccessBuilder(builder, access, type).load(), type);
}

void tile::emitStore(ImplicitLocOpBuilder &builder, const Access &access,
                     Value value) {
  Value bits = toBits(builder, value);
  AccessBuilder(builder, access, value.getType()).store(bits);
}

void tile::emitAtomicStore(ImplicitLocOpBuilder &builder, const Access &access,
                           arith::AtomicRMWKind kind, Value element) {
  AccessBuilder(builder, access, element.getType()).combine(kind, element);
}
