#include "KGen/Measure/Inputs.h"
#include "KGen/Measure/Job.h"
#include "KGen/Runtime/CpuDevice.h"
#include "KGen/Runtime/Error.h"
#include "llvm/ADT/StringExtras.h"
#include "gtest/gtest.h"

#include <cmath>
#include <nlohmann/json.hpp>

using namespace kgen;
using llvm::cantFail;
using llvm::StringRef;
using Numbers = std::vector<double>;

namespace {

class Measure : public testing::Test {
protected:
  /// A fixed definition from tensors such as "x:f16[8,4] eps:f32".
  mlir::ModuleOp define(StringRef inputs, StringRef outputs,
                        StringRef compute) {
    nlohmann::ordered_json json = {{"name", "test"},
                                   {"axes", nlohmann::json::object()},
                                   {"inputs", declare(inputs)},
                                   {"outputs", declare(outputs)},
                                   {"compute", compute.str()}};
    auto module =
        cantFail(mlir::kgen::parseDefinition(json.dump(), "t.json", context));
    signature = cantFail(mlir::kgen::resolveSizes(*module)).signature;
    return *modules.emplace_back(fixSizes(*module));
  }

  std::vector<HostTensor> draw(mlir::ModuleOp fixed, uint64_t seed = 0) {
    return cantFail(generateInputs(fixed, signature, seed));
  }

  std::vector<HostTensor> runNaive(mlir::ModuleOp fixed,
                                   llvm::ArrayRef<TensorView> inputs) {
    auto program =
        cantFail(compileNaive(fixed, mlir::kgen::getDefaultOptions(cpu)));
    return cantFail(cantFail(Executable::load(program, cpu))
                        .runWatched(inputs, Device::defaultTimeout));
  }

  /// Checks a kernel that computes `actual` against the definition `meant`.
  OutputCheck judge(StringRef inputs, StringRef output, StringRef meant,
                    StringRef actual, ReferenceLimits limits = {}) {
    mlir::ModuleOp fixed = define(inputs, output, meant);
    std::vector<HostTensor> values = draw(fixed);
    std::vector<HostTensor> got =
        runNaive(define(inputs, output, actual), getViews(values));
    Checker checker = cantFail(Checker::create(
        fixed, cantFail(Reference::create(fixed, cpu, limits, 0)),
        getViews(values)));
    return cantFail(checker.check(getViews(got))).back();
  }

  /// The reference's first output for a float32 vector `x`.
  Numbers evaluate(const Numbers &x, StringRef outputs, StringRef compute) {
    mlir::ModuleOp fixed =
        define("x:f32[" + std::to_string(x.size()) + "]", outputs, compute);
    return read(cantFail(cantFail(Reference::create(fixed, cpu, {}, 0))
                             .evaluate(Reference::Precision::Float64,
                                       {make(ElementType::Float32, x)}))
                    .front());
  }

  /// What the harness says of `kernel`, which takes x, y and a workspace, each
  /// of four int32 values.
  std::string watch(CpuDevice::EntryPoint kernel) {
    TensorSpec x{"x", ElementType::Int32, {4}}, y{"y", ElementType::Int32, {4}};
    using Kind = Operand::Kind;
    Plan plan{{{}, {x}, {y}},
              {y},
              {{"kernel",
                {},
                {Operand{Kind::Input, 0}, Operand{Kind::Output, 0},
                 Operand{Kind::Workspace, 0}}}}};
    auto code = CpuDevice::load({{"kernel", kernel}}, nullptr);
    HostTensor input = make(ElementType::Int32, {3, -1, 0, 7});
    input.name = "x";
    return toString(cantFail(Executable::create(plan, std::move(code), cpu))
                        .runWatched({input}, Device::defaultTimeout)
                        .takeError());
  }

  static HostTensor make(ElementType type, const Numbers &values) {
    HostTensor tensor =
        cantFail(HostTensor::allocate("", type, {std::ssize(values)}));
    for (int64_t at = 0; at < std::ssize(values); ++at)
      storeDouble(type, values[at], tensor.getData(), at);
    return tensor;
  }

  static Numbers read(const TensorView &tensor) {
    Numbers values(countElements(tensor));
    for (int64_t at = 0; at < std::ssize(values); ++at)
      values[at] = loadDouble(tensor.type, tensor.bytes.data(), at);
    return values;
  }

  static nlohmann::ordered_json declare(StringRef tensors) {
    nlohmann::ordered_json json = nlohmann::json::object();
    for (StringRef tensor : llvm::split(tensors, ' ')) {
      auto [name, rest] = tensor.split(':');
      size_t bracket = rest.find('[');
      json[name.str()] = {
          {"dtype", rest.take_front(bracket).str()},
          {"shape", bracket == StringRef::npos
                        ? nlohmann::ordered_json()
                        : nlohmann::ordered_json::parse(rest.substr(bracket))}};
    }
    return json;
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> modules;
  /// Of the last definition.
  Signature signature;
  CpuDevice cpu;
};

constexpr double inf = INFINITY;

TEST_F(Measure, ReferenceFiltersOutNaN) {
  Numbers x{2, NAN, 5, 5, 1};
  auto reduce = [&](StringRef combiner, StringRef type = "f32") {
    return evaluate(x, ("y:" + type + "[]").str(),
                    ("y = " + combiner + "(x[n] for n in 5 if n != 1)").str())
        .front();
  };
  EXPECT_EQ(reduce("sum"), 13);
  EXPECT_EQ(reduce("mean"), 3.25);
  EXPECT_EQ(reduce("prod"), 50);
  EXPECT_EQ(reduce("max"), 5);
  EXPECT_EQ(reduce("min"), 1);
  EXPECT_EQ(reduce("argmax", "i64"), 2);
  EXPECT_EQ(reduce("argmin", "i64"), 4);
  EXPECT_DOUBLE_EQ(reduce("logsumexp"),
                   std::log(std::exp(2) + 2 * std::exp(5) + std::exp(1)));
}

TEST_F(Measure, ReferenceGivesIdentitiesForNoTerms) {
  auto reduce = [&](StringRef call) {
    return evaluate({}, "y:f32[]", ("y = " + call + " for n in 0)").str())[0];
  };
  EXPECT_EQ(reduce("sum(x[n]"), 0);
  EXPECT_EQ(reduce("prod(x[n]"), 1);
  EXPECT_TRUE(std::isnan(reduce("mean(x[n]")));
  EXPECT_EQ(reduce("max(x[n]"), -inf);
  EXPECT_EQ(reduce("min(x[n]"), inf);
  EXPECT_EQ(reduce("argmax(x[n]"), -1);
  EXPECT_EQ(reduce("argmin(x[n]"), -1);
  EXPECT_EQ(reduce("any(x[n] > 0"), 0);
  EXPECT_EQ(reduce("all(x[n] > 0"), 1);
  EXPECT_EQ(reduce("logsumexp(x[n]"), -inf);
}

TEST_F(Measure, ReferenceHandlesNaNAndInfinity) {
  StringRef position = "y = argmin(x[2 * i + j] for i in 2 for j in 2)";
  EXPECT_EQ(evaluate({1, -inf, NAN, NAN}, "y:i64[]", position), Numbers{2});
  EXPECT_EQ(evaluate({inf, inf, inf, inf}, "y:i64[]", position), Numbers{0});
  StringRef total = "y = logsumexp(x[n] for n in 3)";
  EXPECT_EQ(evaluate({-inf, -inf, -inf}, "y:f32[]", total), Numbers{-inf});
  EXPECT_EQ(evaluate({-inf, 1000, -inf}, "y:f32[]", total), Numbers{1000});
  EXPECT_EQ(evaluate({inf, 1, inf}, "y:f32[]", total), Numbers{inf});
  EXPECT_TRUE(std::isnan(evaluate({inf, NAN, 1}, "y:f32[]", total)[0]));
}

TEST_F(Measure, ReferenceRoundsOnlyWhatIsReadBack) {
  EXPECT_EQ(evaluate({257}, "h:bf16[1]", "h[n] = x[n]"), Numbers{257});
  EXPECT_EQ(evaluate({257}, "y:f32[1] h:bf16[1]", "h[n] = x[n]\ny[n] = h[n]"),
            Numbers{256});
}

TEST_F(Measure, ReferenceSplitsLongReductionsExactly) {
  EXPECT_EQ(evaluate({1}, "y:i64[]",
                     "y = sum(i * j for i in 301 for j in 499 if j != 2)"),
            Numbers{45150.0 * (124251 - 2)});
  EXPECT_EQ(evaluate({1}, "y:f32[]", "y = mean(n * x[0] for n in 70001)"),
            Numbers{35000});
}

TEST_F(Measure, PlainLoopsAssembleForTheGpu) {
  mlir::ModuleOp fixed = define(
      "x:float8_e4m3fn[9,70000] u:uint8[9] b:bool s:f64", "y:bf16[9] z:bool[]",
      "y[t] = erf(s) ** u[t] + logsumexp(tanh(x[t,n]) for n in 70000 if b)\n"
      "z = any(y[t] > 0 for t in 9)");
  auto program =
      compileNaive(fixed, {.target = *mlir::kgen::findTarget("sm_90a")});
  if (program)
    return;
  Failure failure = takeFailure(program.takeError());
  ASSERT_EQ(failure.kind, ErrorKind::Missing) << failure.text;
  GTEST_SKIP() << failure.text;
}

int32_t *getTensor(void **arguments, int number) {
  return *static_cast<int32_t **>(arguments[number]);
}

/// Copies elements `first` to `last` of x to y.
template <int first, int last>
void copy(void **arguments) {
  for (int at = first; at <= last; ++at)
    getTensor(arguments, 1)[at] = getTensor(arguments, 0)[at];
}

template <int tensor, int at>
void copyAndDamage(void **arguments) {
  copy<0, 3>(arguments);
  getTensor(arguments, tensor)[at] = 9;
}

TEST_F(Measure, HarnessAcceptsAValueThatLooksLikePoison) {
  EXPECT_EQ(watch(copy<0, 3>), "");
}

TEST_F(Measure, HarnessRejectsUnwrittenElements) {
  EXPECT_TRUE(watch(copy<0, 2>).starts_with("y[3] was not written"));
  // Even where the right value is the poison's.
  auto skip = [](void **arguments) {
    copy<0, 0>(arguments);
    copy<2, 3>(arguments);
  };
  EXPECT_TRUE(watch(skip).starts_with("y[1] was not written"));
  auto readWorkspace = [](void **arguments) {
    copy<0, 3>(arguments);
    getTensor(arguments, 1)[2] = *getTensor(arguments, 2);
  };
  EXPECT_TRUE(watch(readWorkspace).starts_with("y[2] was not written"));
}

TEST_F(Measure, HarnessRejectsStrayWrites) {
  EXPECT_EQ(watch(copy<0, 4>), "the kernel wrote past the end of 'y'");
  EXPECT_EQ(watch(copy<-1, 3>), "the kernel wrote before the start of 'y'");
  EXPECT_EQ(watch(copyAndDamage<0, 3>), "the kernel changed its input 'x'");
  EXPECT_EQ(watch(copyAndDamage<0, 4>), "the kernel wrote past the end of 'x'");
  EXPECT_EQ(watch(copyAndDamage<2, bufferAlignment / 4>),
            "the kernel wrote past the end of its workspace");
}

constexpr StringRef matrices = "x:bf16[70,96] w:bf16[50,96]";
constexpr StringRef product = "y[m,n] = sum(x[m,k] * w[n,k] for k in 96)";

TEST_F(Measure, CheckerRejectsWrongKernelsWholeOrSampled) {
  for (double seconds : {10.0, 0.0}) {
    auto check = [&](StringRef actual) {
      OutputCheck result = judge(matrices, "y:bf16[70,50]", product, actual,
                                 {Device::Seconds(seconds)});
      EXPECT_EQ(result.isSampled(), seconds == 0);
      return result;
    };
    EXPECT_EQ(check(product).getVerdict(), Verdict::Right);
    for (StringRef actual : {"y[m,n] = 0", "y[m,n] = 1", "y[m,n] = nan",
                             "y[m,n] = sum(x[m,k] * w[n,k] for k in 80)",
                             "y[m,n] = sum(x[m,k] * w[n,k] for k in 96) * 1.1"})
      EXPECT_EQ(check(actual).getVerdict(), Verdict::Wrong) << actual.str();
    OutputCheck corner = check(product.str() + " + (m == 69 and n == 49)");
    EXPECT_TRUE(corner.fault.starts_with("y[69, 49] is")) << corner.fault;
  }
}

TEST_F(Measure, CheckerRejectsAConstantInsideTheTolerance) {
  OutputCheck check =
      judge("x:bf16[64]", "y:bf16[64]", "y[n] = 100 + x[n] / 2", "y[n] = 100");
  EXPECT_EQ(check.comparison.wrong, 0);
  EXPECT_EQ(check.fault, "y is 100 everywhere, but should vary");
}

TEST_F(Measure, CheckerHoldsIntegersExact) {
  StringRef meant = "y[n] = (1 << 60) + x[n]";
  EXPECT_EQ(judge("x:i32[9]", "y:i64[9]", meant, meant).fault, "");
  EXPECT_EQ(judge("x:i32[9]", "y:i64[9]", meant, meant.str() + " + (n == 4)")
                .comparison.wrong,
            1);
}

TEST_F(Measure, CheckerRejectsLostPrecision) {
  EXPECT_EQ(judge("x:f32[99]", "y:f32[99]", "y[n] = exp(x[n])",
                  "y[n] = exp(float16(x[n]))")
                .getVerdict(),
            Verdict::Wrong);
}

TEST_F(Measure, CheckerAllowsARoundedOperand) {
  EXPECT_EQ(judge(matrices, "y:f32[70,50]",
                  "y[m,n] = sum(exp(x[m,k]) * w[n,k] for k in 96)",
                  "y[m,n] = sum(bfloat16(exp(x[m,k])) * w[n,k] for k in 96)")
                .getVerdict(),
            Verdict::Right);
}

TEST_F(Measure, CheckerTellsIllConditionedFromWrong) {
  auto check = [&](StringRef meant, StringRef actual) {
    return judge("x:f32[99]", "y:f32[99]", meant, actual).getVerdict();
  };
  StringRef cancels = "y[n] = (x[n] + 1e6) - 1e6";
  EXPECT_EQ(check(cancels, cancels), Verdict::Inconclusive);
  EXPECT_EQ(check(cancels, "y[n] = 0"), Verdict::Inconclusive);
  EXPECT_EQ(check(cancels, "y[n] = nan"), Verdict::Wrong);
  std::string some = cancels.str() + " if n < 9 else x[n]";
  EXPECT_EQ(check(some, some), Verdict::Right);
  EXPECT_EQ(check(some, cancels), Verdict::Wrong);
}

TEST_F(Measure, CheckerAcceptsAnyWriterOfAScatter) {
  auto check = [&](StringRef actual) {
    return judge("x:f32[99]", "y:f32[9]", "y[n % 9] = x[n]", actual)
        .getVerdict();
  };
  EXPECT_EQ(check("y[n] = x[n + 9 * (n % 4)]"), Verdict::Right);
  EXPECT_EQ(check("y[n] = x[n + (n == 4)]"), Verdict::Wrong);
  EXPECT_EQ(check("y[n] = (x[n] + x[n + 9]) / 2"), Verdict::Wrong);
}

TEST_F(Measure, CheckerLetsNaNSpreadOnlyFromWhatSomeOutputUses) {
  auto check = [&](StringRef bad, StringRef spread) {
    std::string sum = "v[j] = nan if j == " + bad.str() +
                      " else x[j]\ny[i] = sum(p[i,j] * v[j] for j in 20 "
                      "if j <= i and j < 15)";
    return judge("p:f32[20,20] x:f32[20]", "y:f32[20]", sum,
                 sum + " + (nan if " + spread.str() + " else 0)")
        .getVerdict();
  };
  EXPECT_EQ(check("12", "i >= 8"), Verdict::Right);
  EXPECT_EQ(check("17", "i == 18"), Verdict::Wrong);
}

TEST_F(Measure, CheckerFollowsAPermittedRounding) {
  auto check = [&](StringRef operand) {
    auto spell = [](StringRef first) {
      return "y[m] = argmax(sum(" + first.str() +
             " * w[n,k] for k in 8) + 9 * (n < 2) for n in 4)";
    };
    return judge("x:f32[9999,8] w:bf16[4,8]", "y:i32[9999]",
                 spell("sin(x[m,k])"), spell(operand))
        .comparison;
  };
  Comparison rounded = check("bfloat16(sin(x[m,k]))");
  EXPECT_EQ(rounded.wrong, 0);
  EXPECT_GT(rounded.illConditioned, 0);
  EXPECT_GT(check("float8_e4m3fn(sin(x[m,k]))").wrong, 0);
}

TEST_F(Measure, CheckerExcusesOnlyNearTiesThatTheCompilerMayFlip) {
  auto check = [&](StringRef meant, StringRef actual) {
    return judge("x:i32[999]", "y:i32[999]", meant, actual).comparison;
  };
  // A reciprocal that is a little off turns the exact ties the other way.
  Comparison divided =
      check("y[n] = round(x[n] / 10)", "y[n] = round(x[n] * 0.10000002)");
  EXPECT_EQ(divided.wrong, 0);
  EXPECT_GT(divided.illConditioned, 0);
  EXPECT_GT(check("y[n] = round(x[n] / 10)",
                  "y[n] = round(x[n] / 10) + 2 * (x[n] == 15)")
                .wrong,
            0);
  EXPECT_GT(
      check("y[n] = round(x[n] * 0.125)", "y[n] = round(x[n] * 0.12500002)")
          .wrong,
      0);

  StringRef first = "y[n] = argmax(exp(x[n] / 99 + j // 2) for j in 4)";
  EXPECT_EQ(check(first, "y[n] = 2 + (n == 5)").illConditioned, 1);
  EXPECT_EQ(check(first, "y[n] = 2 - (n == 5)").wrong, 1);
  EXPECT_EQ(check("y[n] = argmax(abs(0.5 + (x[n] + j // 2 * 999)) for j in 4)",
                  "y[n] = 2 + (n == 5)")
                .wrong,
            1);
}

TEST_F(Measure, SampleComputesOnlyTheSlicesItNeeds) {
  mlir::ModuleOp fixed = define(
      "q:bf16[65536,8] k:bf16[65536,8] v:bf16[65536,8]", "o:bf16[65536,8]",
      "s[i,j] = sum(q[i,d] * k[j,d] for d in 8)\n"
      "p[i,j] = exp(s[i,j] - max(s[i,l] for l in 65536))\n"
      "o[i,d] = sum(p[i,j] * v[j,d] for j in 65536) / "
      "sum(p[i,j] for j in 65536)");
  Reference reference =
      cantFail(Reference::create(fixed, cpu, {.bytes = 3e7}, 0));
  std::vector<HostTensor> want = cantFail(
      reference.evaluate(Reference::Precision::Float64, getViews(draw(fixed))));
  int64_t last = countElements(want[0]) - 1;
  EXPECT_EQ(reference.locate(want[0], 0, {65536, 8}), (Shape{0, 0}));
  EXPECT_EQ(reference.locate(want[0], last, {65536, 8}), (Shape{65535, 7}));
  EXPECT_FALSE(llvm::expectedToOptional(
      Reference::create(fixed, cpu, {.bytes = 1e6}, 0)));
}

TEST_F(Measure, CoarseTypesAreJudgedByTheirRounding) {
  auto countWrong = [](ElementType type, const Numbers &got,
                       const Numbers &want, double tolerance) {
    return compare(make(type, got), make(ElementType::Float64, want), tolerance)
        .wrong;
  };
  EXPECT_EQ(countWrong(ElementType::Float8E4M3FN, {1, 448}, {1.05, 460}, 1e-4),
            0);
  EXPECT_EQ(countWrong(ElementType::Float8E4M3FN, {1.125}, {1.05}, 1e-4), 1);
  EXPECT_EQ(countWrong(ElementType::Float16, {inf}, {7e4}, 0x1p-9), 0);
  EXPECT_EQ(countWrong(ElementType::Float16, {inf}, {6e4}, 0x1p-9), 1);
  EXPECT_EQ(countWrong(ElementType::Float16, {0x1p-24}, {7e-8}, 0x1p-9), 0);
  EXPECT_EQ(countWrong(ElementType::Float16, {0}, {7e-8}, 0x1p-9), 1);
  EXPECT_EQ(countWrong(ElementType::Float32, {1, -inf}, {NAN, inf}, 1e-4), 2);
  EXPECT_EQ(countWrong(ElementType::Float64, {0}, {1e200}, 1e-11), 1);
}

TEST_F(Measure, ToleranceFollowsWhatMayBeRounded) {
  auto get = [&](StringRef inputs, StringRef term) {
    return getTolerances(
        define(inputs, "y:f32[] z:f32[] i:i32[]",
               ("y = sum(" + term + " for k in 8)\nz = exp(a[0])\ni = int32(y)")
                   .str()));
  };
  EXPECT_EQ(get("a:bf16[8] b:bf16[8]", "a[k] * b[k]"),
            (Numbers{1e-4, 1e-4, 0}));
  EXPECT_EQ(get("a:bf16[8] b:bf16[8]", "exp(a[k] - b[k])")[0], 1e-4);
  EXPECT_EQ(get("a:f32[8] b:f16[8]", "exp(a[k]) * b[k]"),
            (Numbers{0x1p-9, 1e-4, 0}));
  EXPECT_EQ(get("a:f32[8] b:f32[8]", "exp(a[k]) * b[k]")[0], 1e-4);
  EXPECT_EQ(get("a:f32[8] b:f32[8]", "tfloat32(a[k]) * b[k]")[0], 1e-3);
  EXPECT_EQ(get("a:float8_e5m2[8] b:float8_e5m2[8]", "a[k] * b[k]")[0], 1e-3);
}

TEST_F(Measure, InputsSuitTheirUses) {
  mlir::ModuleOp fixed =
      define("ids:i64[500] t:f32[11] len:i32[500] p:f32[500] x:f32[300000]",
             "y:f32[500]",
             "y[n] = t[ids[n]] + log(1 - p[n]) + "
             "sum(x[j] for j in 20 if j < len[n])");
  std::vector<HostTensor> inputs = draw(fixed);
  auto getRange = [&](int number) {
    auto [low, high] = std::ranges::minmax(read(inputs[number]));
    return Numbers{low, high};
  };
  EXPECT_EQ(getRange(0), (Numbers{0, 10}));
  EXPECT_EQ(getRange(2), (Numbers{1, 20}));
  EXPECT_GT(getRange(3)[0], 0);
  EXPECT_LT(getRange(3)[1], 1);
  EXPECT_LT(getRange(4)[0], -3);
  EXPECT_TRUE(draw(fixed)[4].bytes == inputs[4].bytes);
  EXPECT_FALSE(draw(fixed, 1)[4].bytes == inputs[4].bytes);
}

TEST_F(Measure, CostCountsProductsAndLookups) {
  Cost cost = getCost(define(matrices, "y:f32[70,50]", product));
  EXPECT_EQ(cost.flops, 2 * 70 * 50 * 96);
  EXPECT_EQ(cost.bytes, 2 * 120 * 96 + 4 * 70 * 50);
  EXPECT_EQ(cost.operandBits, 16U);
  EXPECT_EQ(getCost(define("i:i32[2] t:f32[999,5]", "y:f32[2,5]",
                           "y[m,n] = t[i[m],n]"))
                .bytes,
            8 + 40 + 40);
}

TEST_F(Measure, MatrixProductsAreFoundByStructure) {
  auto find = [&](StringRef term) {
    mlir::ModuleOp fixed =
        define("s:f32 a:f16[2,4,3] c:f16[2,5,4]", "y:f16[2,3,5]",
               ("y[b,m,n] = s * sum(" + term + " for k in 4)").str());
    return findMatrixProducts(fixed, signature).plain;
  };
  std::vector<MatrixProduct> found = find("a[b,k,m] * c[b,n,k]");
  ASSERT_EQ(found.size(), 1U);
  auto [lhs, rhs, type, batch, m, n, k] = found[0];
  EXPECT_EQ((Shape{lhs.input, rhs.input, batch, m, n, k}),
            (Shape{1, 2, 2, 3, 5, 4}));
  EXPECT_TRUE(!lhs.sumsInnermost && rhs.sumsInnermost);
  EXPECT_TRUE(find("exp(a[b,k,m]) * c[b,n,k]").empty());
  EXPECT_TRUE(find("a[b,3 - k,m] * c[b,n,k]").empty());
  EXPECT_TRUE(find("a[b,k,m] / c[b,n,k]").empty());
}

TEST_F(Measure, TimerRotatesOperandsAndTakesTurns) {
  std::vector<Operands> rotation(3);
  std::string order;
  llvm::SmallPtrSet<const Operands *, 4> seen;
  auto record = [&](char name) -> Contender {
    return [&, name](const Operands &operands) {
      if (!order.ends_with(name))
        order += name;
      seen.insert(&operands);
      return llvm::Error::success();
    };
  };
  auto timings = cantFail(timeInTurns(cpu, {record('a'), record('b')}, rotation,
                                      Device::defaultTimeout));
  EXPECT_EQ(timings.size(), 2U);
  EXPECT_TRUE(order.starts_with("abab")) << order;
  EXPECT_EQ(seen.size(), 3U);
}

} // namespace
