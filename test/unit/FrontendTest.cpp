#include "KGen/Frontend/Frontend.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "llvm/Support/FormatVariadic.h"
#include "gtest/gtest.h"

#include <cmath>

using namespace mlir;
using namespace mlir::kgen;

#define EXPECT_SAYS(text, part)                                                \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

namespace {

std::string repeat(StringRef text, size_t count) {
  return llvm::join(std::vector(count, text), "");
}

std::string define(StringRef compute, StringRef moreAxes = "") {
  return (R"({"name": "op", "dynamic": ["M"],
    "axes": {"M": 3, "K": 8, "P": "K // 2", "L": "M")" +
          moreAxes + R"(},
    "inputs": {"x": {"shape": ["M", "K"], "dtype": "f16"},
               "half": {"shape": ["P"], "dtype": "u8"},
               "tail": {"shape": ["L", "K + 1"], "dtype": "f32"},
               "eps": {"shape": null, "dtype": "f32"}},
    "outputs": {"y": {"shape": ["M"], "dtype": "f32"}},
    "compute": ")" +
          compute + "\"}")
      .str();
}

class Frontend : public testing::Test {
protected:
  /// Empty if the text is accepted.
  std::string getLoadError(StringRef text, StringRef name = "op.json") {
    return llvm::toString(parseDefinition(text, name, context).takeError());
  }
  std::string getSizeError(const GivenSizes &given) {
    return llvm::toString(resolveSizes(*module, given).takeError());
  }
  /// Such as "M=3 K=8".
  std::string getAxes(const GivenSizes &given = {}) {
    std::string text;
    for (auto [name, size] : llvm::cantFail(resolveSizes(*module, given)).axes)
      text += llvm::formatv("{0}={1} ", name, size);
    return StringRef(text).rtrim().str();
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> module =
      llvm::cantFail(parseDefinition(define("y[m] = 1"), "op.json", context));
};

TEST_F(Frontend, GivenSizesReplaceDefaults) {
  EXPECT_EQ(getAxes(), "M=3 K=8 P=4 L=3");
  EXPECT_EQ(getAxes({{{"K", 6}}, {}}), "M=3 K=6 P=3 L=3");
  EXPECT_EQ(getAxes({{{"P", 5}}, {{"half", {5}}, {"x", {0, 11}}}}),
            "M=0 K=11 P=5 L=0");
  EXPECT_EQ(getAxes({{}, {{"tail", {7, 12}}}}), "M=7 K=11 P=5 L=7");
}

TEST_F(Frontend, DescribesTheSignature) {
  ResolvedSizes sizes = llvm::cantFail(resolveSizes(*module, {{{"M", 5}}, {}}));
  EXPECT_EQ(sizes.dynamicAxes, std::vector<int64_t>{5});
  const auto &inputs = sizes.signature.inputs;
  ASSERT_EQ(inputs.size(), 4u);
  EXPECT_EQ(inputs[1].type, ::kgen::ElementType::UInt8);
  EXPECT_EQ(llvm::cantFail(inputs[2].getShape({})), ::kgen::Shape({5, 9}));
  EXPECT_TRUE(inputs[3].isScalar);
  EXPECT_EQ(sizes.signature.outputs.at(0).name, "y");
}

TEST_F(Frontend, RefusesSizesThatDisagree) {
  EXPECT_SAYS(getSizeError({{{"k", 1}}, {}}), "no axis 'k'; did you mean 'K'?");
  EXPECT_SAYS(getSizeError({{}, {{"zebra", {}}}}),
              "no input 'zebra'; it has x");
  EXPECT_SAYS(getSizeError({{{"K", -1}}, {}}), "axis 'K' is negative");
  EXPECT_SAYS(getSizeError({{}, {{"x", {3}}}}), "input 'x' has rank 1");
  EXPECT_SAYS(
      getSizeError({{{"M", 2}}, {{"x", {4, 8}}}}),
      "axis 'M' has two sizes: M=2 was given, but dimension 0 of 'x' is 4");
  EXPECT_SAYS(getSizeError({{{"M", 2}, {"P", 5}}, {}}), "axis 'P' is 4");
  EXPECT_SAYS(getSizeError({{}, {{"tail", {3, 8}}}}), "its axes say 9");
  EXPECT_EQ(getAxes(), "M=3 K=8 P=4 L=3") << "a failure changed the module";
}

TEST(AxisSize, NeedsANameAndAWholeNumber) {
  EXPECT_EQ(llvm::cantFail(parseAxisSize("M = 010")).size, 10);
  for (StringRef text : {"M", "=3", "M=1.5", "M=99999999999999999999"})
    EXPECT_SAYS(llvm::toString(parseAxisSize(text).takeError()), "M=1237");
}

TEST_F(Frontend, RefusesWhatExceedsALimit) {
  auto errorOf = [&](const Twine &value) {
    return getLoadError(define(("y[m] = " + value).str()));
  };
  EXPECT_SAYS(getLoadError(repeat(" ", 1 << 20) + "{}"), "too large");
  EXPECT_SAYS(getLoadError(repeat("[", 100000)), "too many nested brackets");
  for (StringRef opener : {"(", "-", "not ", "exp(", "2 ** ", "half["})
    EXPECT_SAYS(errorOf(repeat(opener, 100000)), "too many nested");
  EXPECT_EQ(errorOf(repeat("m + ", 255) + "1"), "");
  for (StringRef link : {"m + ", "1 if m else "})
    EXPECT_SAYS(errorOf(repeat(link, 256) + "1"), "nested or in a row");
  EXPECT_SAYS(errorOf(repeat("m < ", 100000)), "too many terms");
  EXPECT_SAYS(errorOf(repeat("9", 129)), "too many characters");
  EXPECT_SAYS(errorOf(repeat("sum(", 16) + "1" + repeat(" for k in K)", 16)),
              "too many indices");
  EXPECT_SAYS(errorOf("1" + repeat("\\nh = 1", 256)), "too many statements");
  EXPECT_SAYS(errorOf("1\\nh[a,b,c,d,e,f,g,h,i] = 1"), "too many dimensions");
  EXPECT_SAYS(getLoadError(define("", R"(, "A": "K ** 20", "B": "A ** 20")")),
              "too many operations in a size");
  std::string axes;
  for (int i = 0; i < 128; ++i)
    axes += llvm::formatv(R"(, "A{0}": 1)", i);
  EXPECT_SAYS(getLoadError(define("", axes)), "too many axes");
  EXPECT_SAYS(llvm::toString(loadDefinition("/dev/zero", context).takeError()),
              "too large");
}

TEST_F(Frontend, ReadsMLIR) {
  std::string text;
  llvm::raw_string_ostream(text) << *module;
  module = llvm::cantFail(parseDefinition(text, "op.mlir", context));
  EXPECT_EQ(getAxes({{{"K", 6}}, {}}), "M=3 K=6 P=3 L=3");

  auto errorOf = [&](const Twine &body) {
    return getLoadError(("kgen.operator \"op\" {" + body + "}").str(),
                        "op.mlir");
  };
  EXPECT_SAYS(getLoadError("module {}", "op.mlir"), "exactly one");
  EXPECT_SAYS(errorOf("kgen.nothing"), "op.mlir:1:21");
  EXPECT_SAYS(errorOf(repeat("module {", 100000)), "too many nested");
  EXPECT_SAYS(errorOf("%0 = arith.constant dense<1> : tensor<i64>"),
              "'arith.constant' cannot stand here");
  EXPECT_SAYS(errorOf(R"(%x = kgen.input "x" [] : tensor<i64>
                         kgen.output "y" = %x : tensor<i64>)"),
              "an output must be a statement");
}

/// Range inference, checked against every value of a type of four bits.
class IntegerRanges : public Frontend {
protected:
  static APInt getNibble(int value) { return {4, uint64_t(value), true}; }

  static std::vector<ConstantIntRanges> getAllRanges() {
    std::vector<ConstantIntRanges> ranges;
    for (int low = -8; low < 8; ++low)
      for (int high = low; high < 8; ++high)
        ranges.push_back(
            ConstantIntRanges::fromSigned(getNibble(low), getNibble(high)));
    return ranges;
  }

  static auto getValues(const ConstantIntRanges &range) {
    return llvm::seq_inclusive<int64_t>(range.smin().getSExtValue(),
                                        range.smax().getSExtValue());
  }

  template <typename Op>
  ConstantIntRanges infer(Type from, Type to,
                          ArrayRef<IntegerValueRange> ranges) {
    Block block;
    for (size_t i = 0; i < ranges.size(); ++i)
      block.addArgument(RankedTensorType::get({2}, from), loc);
    OwningOpRef<Op> op =
        Op::create(builder, loc, TypeRange(RankedTensorType::get({2}, to)),
                   block.getArguments());
    IntegerValueRange result;
    op->inferResultRangesFromOptional(
        ranges, [&](Value, const IntegerValueRange &range) { result = range; });
    return result.getValue();
  }

  OpBuilder builder{&context};
  Location loc = builder.getUnknownLoc();
  Type i4 = builder.getI4Type();
};

bool holds(const ConstantIntRanges &range, int64_t value) {
  APInt bits = APInt(64, value).trunc(range.smin().getBitWidth());
  return range.smin().sle(bits) && range.smax().sge(bits) &&
         range.umin().ule(bits) && range.umax().uge(bits);
}

TEST_F(IntegerRanges, DivisionIsSound) {
  for (const ConstantIntRanges &lhs : getAllRanges())
    for (const ConstantIntRanges &rhs : getAllRanges()) {
      ConstantIntRanges quotients = infer<FloorDivOp>(i4, i4, {lhs, rhs});
      ConstantIntRanges remainders = infer<ModOp>(i4, i4, {lhs, rhs});
      for (int64_t a : getValues(lhs))
        for (int64_t b : getValues(rhs)) {
          int64_t quotient = b ? std::floor(double(a) / b) : 0;
          ASSERT_TRUE(holds(quotients, quotient)) << a << " // " << b;
          ASSERT_TRUE(holds(remainders, b ? a - quotient * b : 0))
              << a << " % " << b;
        }
    }
}

TEST_F(IntegerRanges, DivisionIsTight) {
  auto range = [](int low, int high) {
    return ConstantIntRanges::fromSigned(getNibble(low), getNibble(high));
  };
  EXPECT_EQ(infer<FloorDivOp>(i4, i4, {range(-3, 7), range(2, 2)}),
            range(-2, 3));
  EXPECT_EQ(infer<ModOp>(i4, i4, {range(-8, 7), range(3, 3)}), range(0, 2));
  EXPECT_EQ(infer<ModOp>(i4, i4, {range(5, 6), range(4, 4)}), range(1, 2));
}

TEST_F(IntegerRanges, ConversionIsSound) {
  Type ui4 = builder.getIntegerType(4, /*isSigned=*/false),
       i8 = builder.getI8Type();
  for (const ConstantIntRanges &range : getAllRanges())
    for (int64_t value : getValues(range)) {
      ASSERT_TRUE(holds(infer<ConvertOp>(i4, i8, {range}), value));
      ASSERT_TRUE(holds(infer<ConvertOp>(ui4, i8, {range}), value & 15));
      ASSERT_TRUE(
          holds(infer<ConvertOp>(i4, builder.getI2Type(), {range}), value));
      ASSERT_TRUE(holds(infer<ConvertOp>(i4, builder.getI1Type(), {range}),
                        value != 0));
    }
}

} // namespace
