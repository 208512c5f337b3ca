// Launch plans, and the values that compiled kernels give on the CPU.

#include "KGen/Compiler/Compiler.h"
#include "Compiler/CudaToolkit.h"
#include "KGen/Compiler/Registration.h"
#include "KGen/Conversion/Passes.h"
#include "KGen/Dialect/KGen/IR/ElementTypes.h"
#include "KGen/Runtime/CpuDevice.h"
#include "KGen/Runtime/Execute.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ScopedPrinter.h"
#include "gtest/gtest.h"

#include <bit>
#include <cmath>

using namespace kgen;
using llvm::cantFail;
using llvm::formatv;

namespace {

/// A one-dimensional tensor on the host, aligned as kernels expect.
struct Column {
  Column(ElementType type, int64_t size)
      : type(type), size(size), words(size + 2) {}

  double getDouble(int64_t i) const { return loadDouble(type, data(), i); }
  int64_t getInteger(int64_t i) const { return loadInteger(type, data(), i); }
  void *data() { return words.data(); }
  const void *data() const { return words.data(); }

  ElementType type;
  int64_t size;
  std::vector<uint64_t> words;
};

template <typename T>
Column makeColumn(ElementType type, const std::vector<T> &values) {
  Column column(type, std::ssize(values));
  for (auto [i, value] : llvm::enumerate(values))
    if constexpr (std::is_integral_v<T>)
      storeInteger(type, value, column.data(), i);
    else
      storeDouble(type, value, column.data(), i);
  return column;
}

class KernelTest : public testing::Test {
protected:
  KernelTest() {
    mlir::DialectRegistry registry;
    mlir::kgen::registerDialects(registry);
    context.appendDialectRegistry(registry);
  }

  std::string spell(ElementType type) {
    return llvm::to_string(mlir::kgen::getStorageType(type, &context));
  }

  /// Applies `op` to the columns, which it calls %a and %b, in vectors. In
  /// `op`, !in and !out are the types of the tiles.
  Column apply(llvm::StringRef op, const Column &a, const Column &b,
               ElementType resultType) {
    std::string text = formatv(R"(
      !in = tensor<8x{1}, #kgen.over<n>>
      !out = tensor<8x{2}, #kgen.over<n>>
      !index = tensor<8xi64, #kgen.over<n>>
      kgen.operator "test" {{
        %n = arith.constant {0} : i64
        %a = kgen.input "a" [%n] : tensor<{0}x{1}>
        %b = kgen.input "b" [%n] : tensor<{0}x{1}>
        %0 = kgen.alloc [%n] : tensor<{0}x{2}>
        %1 = kgen.launch @test(%a, %b : tensor<{0}x{1}>, tensor<{0}x{1}>)
               into(%0 : tensor<{0}x{2}>)
        kgen.output "y" = %1 : tensor<{0}x{2}>
      }
      kgen.kernel @test(%x: memref<{0}x{1}>, %w: memref<{0}x{1}>,
                        %y: memref<{0}x{2}>)
          attributes {{grid = #kgen.grid<blocks = 1>} {{
        %start = arith.constant 0 : i64
        %end = arith.constant {0} : i64
        %step = arith.constant 8 : i64
        scf.for %i = %start to %end step %step : i64 {{
          %n = tile.iota %i : i64 -> !index
          %a = tile.load %x[%n : !index] in_bounds [false] : memref<{0}x{1}> -> !in
          %b = tile.load %w[%n : !index] in_bounds [false] : memref<{0}x{1}> -> !in
          %0 = {3}
          tile.store %0 to %y[%n : !index] in_bounds [false] : !out -> memref<{0}x{2}>
        }
      })",
                               a.size, spell(a.type), spell(resultType), op);
    auto module = mlir::parseSourceString<mlir::ModuleOp>(text, &context);
    auto lower = [](mlir::OpPassManager &passes) {
      passes.addPass(mlir::kgen::createConvertTileToVectorPass());
    };
    mlir::kgen::Program program = cantFail(mlir::kgen::compile(
        *module, lower, mlir::kgen::getDefaultOptions(device)));

    Column result(resultType, a.size);
    auto address = [](const Column &column) {
      return reinterpret_cast<Address>(column.data());
    };
    cantFail(execute(program.plan, *cantFail(load(program, device)),
                     {{}, {address(a), address(b)}, {address(result)}},
                     nullptr));
    return result;
  }

  /// Compiles a lowered module for the emulator, with `body` in its operator.
  llvm::Expected<mlir::kgen::Program> finish(llvm::StringRef body) {
    std::string text = R"(
      llvm.func @kernel(%x: !llvm.ptr<1>, %size: i64, %y: !llvm.ptr<1>, %map:
          !llvm.ptr {kgen.tensor_map = #kgen.tensor_map<operand 1, box [8], swizzle 0>})
          attributes {kgen.grid = #kgen.grid<blocks = 3, threads = 64>} {
        llvm.return
      }
      kgen.operator "test" {
        %n = kgen.axis "N" = 5 dynamic
        %c8 = arith.constant 8 : i64
        %size = arith.muli %n, %c8 : i64
        %x = kgen.input "x" [%size] : tensor<?xf32>
        %memory = kgen.alloc [%c8] : tensor<8xf32>)" +
                       body.str() + "}";
    auto module = mlir::parseSourceString<mlir::ModuleOp>(text, &context);
    return mlir::kgen::compile(
        *module, [](mlir::OpPassManager &) {},
        {.target = *mlir::kgen::findTarget("sm_90a"), .forEmulator = true});
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  CpuDevice device;
};

/// Every value of a narrow type. Of a wide one, those at and just beside the
/// ties, the limits and the subnormals of all the others.
Column getTrickyValues(ElementType type) {
  if (type != ElementType::Bool && getByteSize(type) <= 2) {
    bool isByte = getByteSize(type) == 1;
    auto bits = llvm::seq<int64_t>(isByte ? 1 << 8 : 1 << 16);
    Column all = makeColumn(isByte ? ElementType::Int8 : ElementType::Int16,
                            std::vector<int64_t>(bits.begin(), bits.end()));
    all.type = type;
    return all;
  }
  std::vector<double> floats{0.0, -0.0, NAN, INFINITY, -INFINITY};
  std::vector<int64_t> integers{0, INT64_MIN, INT64_MAX};
  for (int exponent : llvm::seq(-155, 131))
    for (int bit : {1, 3, 4, 8, 11, 24})
      for (double tie : {1 + std::ldexp(1, -bit), 1 + std::ldexp(3, -bit),
                         2 - std::ldexp(1, -bit), 1.0})
        for (int sign : {1, -1})
          for (int nudge : {0, 1, -1}) {
            double value = sign * std::ldexp(tie, exponent);
            floats.push_back(value * (1 + nudge * 0x1p-23));
            floats.push_back(value * (1 + nudge * 0x1p-52));
            if (std::abs(value) < 0x1p63)
              integers.push_back(static_cast<int64_t>(value) + nudge);
          }
  return isFloat(type) ? makeColumn(type, floats) : makeColumn(type, integers);
}

bool isSame(const Column &got, const Column &want, int64_t i) {
  if (!isFloat(got.type))
    return got.getInteger(i) == want.getInteger(i);
  if (std::isnan(want.getDouble(i)))
    return std::isnan(got.getDouble(i));
  return std::bit_cast<uint64_t>(got.getDouble(i)) ==
         std::bit_cast<uint64_t>(want.getDouble(i));
}

TEST_F(KernelTest, ConversionsAgreeWithTheHost) {
  auto types =
      llvm::enum_seq_inclusive(ElementType::Float64, ElementType::Bool,
                               llvm::force_iteration_on_noniterable_enum);
  for (ElementType from : types) {
    Column x = getTrickyValues(from);
    for (ElementType to : types) {
      if (from == to)
        continue;
      Column got = apply("kgen.convert %a : !in to !out", x, x, to);
      Column want(to, x.size);
      for (int64_t i : llvm::seq(x.size)) {
        if (isFloat(from))
          storeDouble(to, x.getDouble(i), want.data(), i);
        else
          storeInteger(to, x.getInteger(i), want.data(), i);
        ASSERT_TRUE(isSame(got, want, i))
            << formatv("{0} {1:e17} to {2} gives {3:e17}, not {4:e17}",
                       getName(from), x.getDouble(i), getName(to),
                       got.getDouble(i), want.getDouble(i))
                   .str();
      }
    }
  }
}

TEST_F(KernelTest, DivisionFloorsAndNeverTraps) {
  constexpr ElementType type = ElementType::Int64;
  Column a = makeColumn<int64_t>(type, {9, -9, 9, -9, -8, 5, 5, INT64_MIN});
  Column b = makeColumn<int64_t>(type, {4, 4, -4, -4, 4, 0, -1, -1});
  EXPECT_EQ(
      apply("kgen.floordiv %a, %b : !in", a, b, type).words,
      makeColumn<int64_t>(type, {2, -3, -3, 2, -2, 0, -5, INT64_MIN}).words);
  EXPECT_EQ(apply("kgen.mod %a, %b : !in", a, b, type).words,
            makeColumn<int64_t>(type, {1, 3, -3, -1, 0, 0, 0, 0}).words);
}

TEST_F(KernelTest, IntegerPowersWrapAndTruncate) {
  constexpr ElementType type = ElementType::Int64;
  Column a = makeColumn<int64_t>(type, {3, -2, 0, 2, 2, -1, -1, 1});
  Column b = makeColumn<int64_t>(type, {5, 3, 0, 64, -1, -3, -4, -7});
  EXPECT_EQ(apply("math.ipowi %a, %b : !in", a, b, type).words,
            makeColumn<int64_t>(type, {243, -8, 1, 0, 0, -1, 1, 1}).words);
}

TEST_F(KernelTest, ApproximationsAreAccurateEverywhere) {
  std::vector<double> values{NAN, INFINITY, -INFINITY, 0, 1};
  for (uint64_t bits = 0; bits < 1ULL << 32; bits += 9973)
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  Column x = makeColumn(ElementType::Float32, values);

  std::pair<const char *, double (*)(double)> functions[] = {
      {"exp", std::exp},   {"exp2", std::exp2}, {"log", std::log},
      {"log2", std::log2}, {"tanh", std::tanh}, {"erf", std::erf}};
  for (auto [name, function] : functions) {
    Column y = apply(formatv("math.{0} %a : !in", name).str(), x, x, x.type);
    for (int64_t i : llvm::seq(x.size)) {
      double got = y.getDouble(i);
      double want = static_cast<float>(function(x.getDouble(i)));
      bool isRight = std::isfinite(want)
                         ? std::abs(got - want) <= 1e-6 * std::abs(want) + 2e-45
                         : got == want || (std::isnan(got) && std::isnan(want));
      ASSERT_TRUE(isRight) << name << " of " << x.getDouble(i) << " gives "
                           << got << ", which is off by " << got - want;
    }
  }
}

TEST_F(KernelTest, PlanPassesSizesAndTensorMaps) {
  mlir::kgen::Program program = cantFail(finish(R"(
      %y = kgen.launch @kernel(%x : tensor<?xf32>) into(%memory : tensor<8xf32>)
      kgen.output "y" = %y : tensor<8xf32>)"));
  EXPECT_TRUE(program.plan.workspace.empty());
  const Launch &launch = program.plan.launches.at(0);
  EXPECT_EQ(launch.grid.threads, 64);
  EXPECT_EQ(cantFail(std::get<Size>(launch.parameters.at(1)).evaluate({7})),
            56);
  EXPECT_EQ(std::get<TensorMapParameter>(launch.parameters.at(3)).tensor.kind,
            Operand::Kind::Output);
  EXPECT_EQ(toString(load(program, device).takeError()).find("a program"), 0U);
}

TEST_F(KernelTest, PlanRefusesWhatCannotRun) {
  std::pair<const char *, const char *> cases[] = {
      {R"( kgen.output "y" = %x : tensor<?xf32>)", "memory of its own"},
      {" %y = kgen.launch @other() into(%memory : tensor<8xf32>)",
       "@other to be an llvm.func"},
      {" %y = kgen.launch @kernel() into(%memory : tensor<8xf32>)",
       "has no tensor that suits"},
      {" %y = kgen.launch @kernel(%memory : tensor<8xf32>) "
       "into(%memory : tensor<8xf32>)",
       "passes 3 parameters, but @kernel takes 4"}};
  for (auto [body, cause] : cases) {
    std::string error = toString(finish(body).takeError());
    EXPECT_NE(error.find(cause), std::string::npos) << error;
  }
}

TEST(AssemblerLog, GivesEachKernelItsFactsAndWarnings) {
  std::vector<mlir::kgen::KernelResources> kernels =
      mlir::kgen::parseAssemblerLog(
          "ptxas info    : (C7510) Potential Performance Loss: wgmma.mma_async "
          "instructions are serialized in the function 'b'\n"
          "ptxas info    : 0 bytes gmem\n"
          "ptxas info    : Compiling entry function 'a' for 'sm_90a'\n"
          "    16 bytes stack frame, 12 bytes spill stores, 20 bytes spill "
          "loads\n"
          "ptxas info    : Used 255 registers, used 0 barriers\n"
          "ptxas info    : Compiling entry function 'b' for 'sm_90a'\n"
          "    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n"
          "ptxas info    : Used 168 registers, used 1 barriers\n");
  ASSERT_EQ(kernels.size(), 2U);
  EXPECT_EQ(kernels[0].registers, 255);
  EXPECT_EQ(kernels[0].spillBytes, 12);
  EXPECT_TRUE(kernels[0].warnings.empty());
  EXPECT_EQ(kernels[1].registers, 168);
  EXPECT_EQ(kernels[1].warnings.size(), 1U);
}

} // namespace
