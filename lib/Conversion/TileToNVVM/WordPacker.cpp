#include "WordPacker.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// What two f32 values are conversions of, if they are.
std::optional<Pair> WordPacker::getConverted(Pair wide) {
  if (wide.is<ConvertOp>())
    return wide[0];
  Pair source{thread.widened.lookup(wide.low),
              thread.widened.lookup(wide.high)};
  return source.low && source.high ? std::optional(source) : std::nullopt;
}

/// Two f32 values, if the type holds them as they are; otherwise null.
Value WordPacker::getExact(Pair wide) {
  if (auto found = exact.find(wide.getKey()); found != exact.end())
    return found->second;
  Value result;
  if (FloatAttr constant;
      wide.low == wide.high && matchPattern(wide.low, m_Constant(&constant))) {
    result = converter.getConstant(constant.getValueAsDouble());
  } else if (std::optional<Pair> converted = getConverted(wide)) {
    result = converter.convert(*converted);
  }
  return exact[wide.getKey()] = result;
}

/// A weight less a float zero point may be rounded before it is scaled, which
/// adds a relative error of half a last place. In f16 it must not overflow.
Value WordPacker::getFactor(Pair wide) {
  constexpr int64_t kHalfLastPlaceOfLargest = 16;
  if (!wide.is<arith::AddFOp, arith::SubFOp>())
    return getExact(wide);
  if (!wide[0].is<ConvertOp>() || !wide[0][0].getType().isInteger())
    return {};
  if (type.isF16() && !converter.areBelow(wide[0][0], kHalfLastPlaceOfLargest))
    return {};
  return getRounded(wide);
}

/// Two f32 values rounded to the type, or null. One op on exact operands rounds
/// just as it would through f32.
Value WordPacker::getRounded(Pair wide) {
  if (wide.is<arith::MulFOp>()) {
    Value lhs = getFactor(wide[0]), rhs = getFactor(wide[1]);
    return lhs && rhs ? arith::MulFOp::create(builder, lhs, rhs) : Value();
  }
  if (!wide.is<arith::AddFOp, arith::SubFOp>())
    return getExact(wide);
  Value term = getExact(wide[1]);
  if (!term)
    return {};
  if (wide.is<arith::SubFOp>())
    term = arith::NegFOp::create(builder, term);
  if (wide[0].is<arith::MulFOp>()) {
    Value lhs = getExact(wide[0][0]), rhs = getExact(wide[0][1]);
    return lhs && rhs ? math::FmaOp::create(builder, lhs, rhs, term) : Value();
  }
  Value first = getExact(wide[0]);
  return first ? arith::AddFOp::create(builder, first, term) : Value();
}

/// The same f32 values, with the bytes and fields among their operands
/// converted in pairs.
Pair WordPacker::avoidConversions(Pair wide) {
  if (auto found = rebuilt.find(wide.getKey()); found != rebuilt.end())
    return {found->second.first, found->second.second};
  Pair result = wide;
  if (wide.is<ConvertOp>() &&
      wide[0].getType().getIntOrFloatBitWidth() != type.getWidth()) {
    auto widen = [&](Value floats, int64_t half) -> Value {
      Value element = vector::ExtractOp::create(builder, floats, half);
      Value widened = thread.widenPacked(element);
      return widened ? widened
                     : ConvertOp::create(builder, wide.getType(), element);
    };
    if (Value floats = getExact(wide))
      result = {widen(floats, 0), widen(floats, 1)};
  } else if (wide.is<arith::AddFOp, arith::SubFOp, arith::MulFOp,
                     arith::DivFOp>()) {
    Pair lhs = avoidConversions(wide[0]), rhs = avoidConversions(wide[1]);
    auto redo = [&](Value old, ValueRange operands) {
      Operation *op = builder.clone(*old.getDefiningOp());
      op->setOperands(operands);
      return op->getResult(0);
    };
    if (lhs.low != wide[0].low || rhs.low != wide[1].low)
      result = {redo(wide.low, {lhs.low, rhs.low}),
                redo(wide.high, {lhs.high, rhs.high})};
  }
  rebuilt[wide.getKey()] = result.getKey();
  return result;
}

Value WordPacker::compute(Pair narrow) {
  bool isRounded = narrow.is<ConvertOp>() && narrow[0].getType().isF32();
  Pair values = isRounded ? narrow[0] : narrow;
  if (values.is<arith::SelectOp>() &&
      matchPattern(values[2].low, m_PosZeroFloat()) &&
      matchPattern(values[2].high, m_PosZeroFloat())) {
    Pair live = values[1];
    if (isRounded)
      live = {ConvertOp::create(builder, type, live.low),
              ConvertOp::create(builder, type, live.high)};
    Integer mask = thread.wrap(values[0].low).select(thread.i32(0xffff), 0) |
                   thread.wrap(values[0].high).select(thread.i32(~0xffff), 0);
    return LLVM::BitcastOp::create(builder, pairType,
                                   mask & pack(live.low, live.high));
  }
  if (!isRounded)
    return converter.convert(narrow);
  if (Value rounded = getRounded(values))
    return rounded;
  Pair wide = avoidConversions(values);
  if (wide.low == values.low)
    return thread.pack({narrow.low, narrow.high});
  return ConvertOp::create(builder, pairType,
                           thread.pack({wide.low, wide.high}));
}

Value WordPacker::pack(Value low, Value high) {
  return builder.createOrFold<LLVM::BitcastOp>(builder.getI32Type(),
                                               compute({low, high}));
}
