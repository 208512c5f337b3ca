#include "PairConverter.h"

#include "KGen/Conversion/Bits.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "Widths.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

constexpr unsigned kHalfBits = 16, kByteBits = 8;

/// Consecutive bits within one word of `source`.
struct PairConverter::Field {
  Value source;
  unsigned position;
  /// Those of the bits that are inverted.
  uint32_t flips;
};

/// Two integers from `lowest` to `highest`, as floats that are `bias` too
/// large.
struct PairConverter::Whole {
  Value floats;
  int64_t bias, lowest, highest;
};

PairConverter::PairConverter(Thread &thread, FloatType type)
    : thread(thread), builder(thread.builder), type(type),
      pairType(VectorType::get(2, type)),
      fractionBits(type.getFPMantissaWidth() - 1) {}

static Value reinterpret(ImplicitLocOpBuilder &builder, Value value,
                         Type type) {
  return builder.createOrFold<LLVM::BitcastOp>(type, value);
}

static uint32_t twice(uint32_t half) { return half << kHalfBits | half; }

static unsigned countBits(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return getElementTypeOrSelf(type).getIntOrFloatBitWidth() *
         (vector ? vector.getNumElements() : 1);
}

//===----------------------------------------------------------------------===//
// Fields
//===----------------------------------------------------------------------===//

/// It has zeros above a shorter source.
Integer PairConverter::getWord(Value source, unsigned number) {
  Type word = builder.getI32Type();
  if (!isa<VectorType>(source.getType()))
    source = toBits(builder, source);
  unsigned bits = countBits(source.getType());
  if (bits < kWordBits)
    return thread.wrap(arith::ExtUIOp::create(
        builder, word,
        reinterpret(builder, source, builder.getIntegerType(bits))));
  Value words =
      reinterpret(builder, source, VectorType::get(bits / kWordBits, word));
  return thread.wrap(vector::ExtractOp::create(builder, words, number));
}

/// The lowest `width` bits of a scalar, in the value that they were taken from.
std::optional<PairConverter::Field> PairConverter::findField(Value scalar,
                                                             unsigned width) {
  ArrayRef<Bit> bits = ArrayRef(origins.getBits(scalar)).take_front(width);
  Field field{bits.front().source, bits.front().position, 0};
  if (!field.source || field.position % kWordBits + width > kWordBits)
    return std::nullopt;
  for (auto [number, bit] : llvm::enumerate(bits)) {
    if (bit.source != field.source || bit.position != field.position + number)
      return std::nullopt;
    field.flips |= uint32_t{bit.isFlipped} << number;
  }
  return field;
}

/// A word with a field of up to 8 bits at the bottom of each half, and anything
/// above them. The shifts are the same for all the bytes of a word.
Integer PairConverter::gather(Field low, Field high) {
  auto getShifted = [&](Field field, unsigned unit) {
    return getWord(field.source, field.position / kWordBits)
        .apply<arith::ShRUIOp>(field.position % unit);
  };
  if (low.source == high.source) {
    if (low.position / kWordBits == high.position / kWordBits &&
        low.position + kHalfBits == high.position)
      return getShifted(low, kWordBits);
    // A product runs beside the shifts and masks, which have only half a core.
    if (countBits(low.source.getType()) == kByteBits && low.position == 0)
      return getWord(low.source, 0) * (1 + (1 << (kHalfBits - high.position)));
  }
  auto getByte = [](Field field) {
    return field.position % kWordBits / kByteBits;
  };
  return thread.wrap(NVVM::PermuteOp::create(
      builder, builder.getI32Type(), getShifted(low, kByteBits),
      getShifted(high, kByteBits),
      thread.i32(getByte(low) | (4 + getByte(high)) << 8),
      NVVM::PermuteMode::DEFAULT));
}

/// `(word & mask) ^ flips`, which ptxas would leave as two instructions.
static Value maskAndFlip(Thread &thread, Value word, uint32_t mask,
                         uint32_t flips) {
  auto constant = [&](uint32_t bits) {
    return thread.i32(static_cast<int32_t>(bits));
  };
  return LLVM::InlineAsmOp::create(
             thread.builder, word.getType(),
             ValueRange{word, constant(mask), constant(flips)},
             "lop3.b32 $0, $1, $2, $3, 0x6a;", "=r,r,r,r",
             /*has_side_effects=*/false, /*is_align_stack=*/false,
             LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr())
      .getRes();
}

//===----------------------------------------------------------------------===//
// Small integers
//===----------------------------------------------------------------------===//

Value PairConverter::getConstant(double value) {
  auto element = cast<FloatAttr>(builder.getFloatAttr(type, value));
  if (element.getValueAsDouble() != value)
    return {};
  return arith::ConstantOp::create(builder,
                                   DenseElementsAttr::get(pairType, element));
}

bool PairConverter::holdsExactly(int64_t lowest, int64_t highest) const {
  int64_t limit = int64_t{2} << fractionBits;
  return lowest >= -limit && highest <= limit;
}

/// The last place of 2^fractionBits is worth 1, so an integer's bits become a
/// float by being put in the fraction of that number.
std::optional<PairConverter::Whole>
PairConverter::convertFields(Pair integers) {
  ConstantIntRanges range = origins.getRange(integers.low)
                                .rangeUnion(origins.getRange(integers.high));
  bool isUnsigned =
      integers.getType().isUnsignedInteger() || integers.getType().isInteger(1);
  int64_t lowest = isUnsigned ? 0 : range.smin().getSExtValue();
  int64_t highest = isUnsigned
                        ? static_cast<int64_t>(range.umax().getZExtValue())
                        : range.smax().getSExtValue();
  bool isSigned = lowest < 0;
  unsigned width = std::max(llvm::bit_width(static_cast<uint64_t>(
                                std::max(highest, isSigned ? ~lowest : 0))) +
                                isSigned,
                            1);
  if (width > kByteBits)
    return std::nullopt;

  auto getField = [&](Value scalar) {
    return findField(scalar, width).value_or(Field{scalar, 0, 0});
  };
  Field low = getField(integers.low), high = getField(integers.high);
  Integer word = gather(low, high);

  int64_t anchor = int64_t{1} << fractionBits;
  uint32_t anchors = twice(
      cast<FloatAttr>(builder.getFloatAttr(type, static_cast<double>(anchor)))
          .getValue()
          .bitcastToAPInt()
          .getZExtValue());
  uint32_t top = 1U << (width - 1), flips = high.flips << kHalfBits | low.flips;
  auto embed = [&](uint32_t mask) {
    return reinterpret(
        builder,
        maskAndFlip(thread, word, twice(mask), anchors | (flips & twice(mask))),
        pairType);
  };
  if (width <= fractionBits) {
    flips ^= isSigned ? twice(top) : 0;
    return Whole{embed(2 * top - 1), anchor + (isSigned ? top : 0), lowest,
                 highest};
  }
  // The top bit of a byte lands in bf16's exponent, and doubles the anchor.
  flips ^= isSigned ? 0 : twice(top);
  return Whole{arith::SubFOp::create(builder, embed(top - 1), embed(top)),
               isSigned ? 0 : -anchor, lowest, highest};
}

/// A zero point is subtracted from the floats, with their bias.
std::optional<PairConverter::Whole> PairConverter::convertSum(Pair integers) {
  int64_t sign = integers.is<arith::SubIOp>() ? -1 : 1;
  std::optional<Whole> lhs = convertIntegers(integers[0]);
  if (!lhs)
    return std::nullopt;
  if (APInt constant; integers[1].low == integers[1].high &&
                      matchPattern(integers[1].low, m_ConstantInt(&constant)) &&
                      constant.isSignedIntN(kHalfBits)) {
    int64_t term = sign * constant.getSExtValue();
    return Whole{lhs->floats, lhs->bias - term, lhs->lowest + term,
                 lhs->highest + term};
  }
  std::optional<Whole> rhs = convertIntegers(integers[1]);
  if (!rhs)
    return std::nullopt;
  Whole sum{{},
            lhs->bias + sign * rhs->bias,
            lhs->lowest + (sign > 0 ? rhs->lowest : -rhs->highest),
            lhs->highest + (sign > 0 ? rhs->highest : -rhs->lowest)};
  if (!holdsExactly(sum.lowest + sum.bias, sum.highest + sum.bias)) {
    lhs->floats = removeBias(*lhs);
    rhs->floats = removeBias(*rhs);
    sum.bias = 0;
    if (!lhs->floats || !rhs->floats || !holdsExactly(sum.lowest, sum.highest))
      return std::nullopt;
  }
  if (sign > 0)
    sum.floats = arith::AddFOp::create(builder, lhs->floats, rhs->floats);
  else
    sum.floats = arith::SubFOp::create(builder, lhs->floats, rhs->floats);
  return sum;
}

std::optional<PairConverter::Whole>
PairConverter::convertIntegers(Pair integers) {
  // No sum of small integers overflows a word.
  auto isWide = [](Pair each) {
    return countBits(each.getType()) >= kWordBits;
  };
  std::optional<Whole> whole;
  if (integers.is<arith::ExtSIOp, arith::TruncIOp, ConvertOp>() &&
      integers[0].getType().isInteger() && isWide(integers) &&
      isWide(integers[0]))
    whole = convertIntegers(integers[0]);
  else if (integers.is<arith::AddIOp, arith::SubIOp>() && isWide(integers))
    whole = convertSum(integers);
  return whole ? whole : convertFields(integers);
}

/// Null if that would round.
Value PairConverter::removeBias(const Whole &whole) {
  Value bias = getConstant(static_cast<double>(whole.bias));
  if (!bias || !holdsExactly(whole.lowest, whole.highest))
    return {};
  return builder.createOrFold<arith::SubFOp>(whole.floats, bias);
}

//===----------------------------------------------------------------------===//
// Floats
//===----------------------------------------------------------------------===//

/// Neighbours in a vector are a word already.
Value PairConverter::join(Pair halves) {
  std::optional<Field> low = findField(halves.low, kHalfBits),
                       high = findField(halves.high, kHalfBits);
  if (low && high && low->source == high->source &&
      low->position % kWordBits == 0 &&
      high->position == low->position + kHalfBits)
    return reinterpret(builder, getWord(low->source, low->position / kWordBits),
                       pairType);
  return thread.pack({halves.low, halves.high});
}

/// Moves sign, exponent and fraction into place, and mends the exponent's bias
/// by a product, which normalises subnormals too.
Value PairConverter::convertFloat8(Pair bytes) {
  constexpr int64_t kRepeatsSign = 8;
  auto locate = [&](Value scalar, int64_t firstByte) {
    Field field = findField(scalar, kByteBits).value_or(Field{scalar, 0, 0});
    int64_t byte = firstByte + field.position % kWordBits / kByteBits;
    return std::pair(getWord(field.source, field.position / kWordBits),
                     byte | (byte | kRepeatsSign) << 4);
  };
  auto [low, lowSelector] = locate(bytes.low, 0);
  auto [high, highSelector] = locate(bytes.high, 4);
  Integer extended = thread.wrap(NVVM::PermuteOp::create(
      builder, builder.getI32Type(), low, high,
      thread.i32(lowSelector | highSelector << 8), NVVM::PermuteMode::DEFAULT));
  auto place = [&](unsigned shift, Type as) {
    auto mask = static_cast<int32_t>(twice(0x8000 | 0x7f << shift));
    return reinterpret(builder, extended * (1 << shift) & mask,
                       pairType.clone(as));
  };
  // This format is the upper half of f16, infinities and NaN included.
  if (isa<Float8E5M2Type>(bytes.getType()))
    return builder.createOrFold<ConvertOp>(
        pairType, place(kByteBits, builder.getF16Type()));

  constexpr int kFractionBits = 3, kBias = 7;
  int bias = APFloat::semanticsMaxExponent(type.getFloatSemantics());
  Value floats =
      arith::MulFOp::create(builder, place(fractionBits - kFractionBits, type),
                            getConstant(std::ldexp(1, bias - kBias)));
  // NaN has become 480. This factor overflows that, but not the largest number,
  // 448, and only infinity times 0 is NaN.
  Value huge = arith::MulFOp::create(builder, floats,
                                     getConstant(std::ldexp(141, bias - 15)));
  return math::FmaOp::create(builder, huge, getConstant(0), floats);
}

Value PairConverter::convert(Pair scalars) {
  if (scalars.getType() == type)
    return join(scalars);
  if (scalars.getType().isInteger()) {
    std::optional<Whole> whole = convertIntegers(scalars);
    return whole ? removeBias(*whole) : Value();
  }
  return countBits(scalars.getType()) == kByteBits ? convertFloat8(scalars)
                                                   : Value();
}

bool PairConverter::areBelow(Pair integers, int64_t limit) {
  std::optional<Whole> whole = convertIntegers(integers);
  return whole && std::max(-whole->lowest, whole->highest) < limit;
}
