// One compilation serves every size of a dynamic axis.

#include "KGen/Compiler/Compiler.h"
#include "KGen/Emulator/Emulator.h"
#include "KGen/Frontend/Frontend.h"
#include "KGen/Measure/Analysis.h"
#include "KGen/Measure/Checker.h"
#include "KGen/Measure/Harness.h"
#include "KGen/Measure/Inputs.h"
#include "gtest/gtest.h"

using namespace kgen;
using llvm::cantFail;
using llvm::StringRef;
using mlir::kgen::Program;

namespace {

class DynamicAxis : public testing::Test {
protected:
  /// Compiles a definition whose axis `D` is dynamic, once for each device, and
  /// checks it at many sizes.
  void check(StringRef text) {
    definition = cantFail(mlir::kgen::parseDefinition(text, "t.json", context));
    for (Device *device : std::initializer_list<Device *>{&cpu, &emulator}) {
      cantFail(mlir::kgen::resolveSizes(*definition, {{{"D", 256}}, {}}));
      Program program = cantFail(mlir::kgen::compile(
          *definition, mlir::kgen::getDefaultOptions(*device)));
      for (int64_t size : {0, 1, 7, 256, 257, 1237})
        EXPECT_EQ(findFault(program, *device, size), "")
            << "at size " << size << " for " << program.target.name.str();
    }
  }

  std::string emitPtx() {
    mlir::kgen::CompileOptions options;
    options.target = *mlir::kgen::findTarget("sm_90a");
    return cantFail(
        mlir::kgen::emit(*definition, mlir::kgen::Artifact::PTX, options));
  }

private:
  std::string findFault(const Program &program, Device &device, int64_t size) {
    mlir::kgen::ResolvedSizes sizes =
        cantFail(mlir::kgen::resolveSizes(*definition, {{{"D", size}}, {}}));
    mlir::OwningOpRef<mlir::ModuleOp> fixed = fixSizes(*definition);
    auto inputs = cantFail(generateInputs(*fixed, sizes.signature, /*seed=*/0));
    auto outputs =
        cantFail(Executable::load(program, device, sizes.dynamicAxes))
            .runWatched(getViews(inputs), Device::defaultTimeout);
    if (!outputs)
      return toString(outputs.takeError());

    Checker checker = cantFail(Checker::create(
        *fixed, cantFail(Reference::create(*fixed, cpu, {}, /*seed=*/0)),
        getViews(inputs)));
    OutputCheck result = cantFail(checker.check(getViews(*outputs))).front();
    return result.getVerdict() == Verdict::Right ? ""
                                                 : "not right: " + result.fault;
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> definition;
  CpuDevice cpu;
  Emulator emulator;
};

} // namespace

TEST_F(DynamicAxis, Elementwise) {
  check(R"json({
    "name": "flip", "axes": {"T": 3, "D": 1}, "dynamic": ["D"],
    "inputs": {"x": {"shape": ["T", "D"], "dtype": "f32"}},
    "outputs": {"y": {"shape": ["T", "D"], "dtype": "f32"}},
    "compute": "y[t,d] = x[t,d] + x[t,D-1-d] * D"})json");
}

// Padding with zeros would win this maximum, and would count in the mean.
TEST_F(DynamicAxis, Reduction) {
  check(R"json({
    "name": "spread", "axes": {"T": 3, "D": 1}, "dynamic": ["D"],
    "inputs": {"x": {"shape": ["T", "D"], "dtype": "f32"}},
    "outputs": {"y": {"shape": ["T"], "dtype": "f32"}},
    "compute": [
      "top[t] = max(-1 - abs(x[t,d]) for d in D)",
      "y[t] = top[t] * mean(1 + x[t,d] * x[t,d] for d in D)"]})json");
}

TEST_F(DynamicAxis, RowsOfAProduct) {
  check(R"json({
    "name": "linear", "axes": {"D": 1, "N": 264, "K": 128}, "dynamic": ["D"],
    "inputs": {"x": {"shape": ["D", "K"], "dtype": "f16"},
               "w": {"shape": ["N", "K"], "dtype": "f16"}},
    "outputs": {"y": {"shape": ["D", "N"], "dtype": "f16"}},
    "compute": "y[d,n] = sum(x[d,k] * w[n,k] for k in K)"})json");
  EXPECT_TRUE(StringRef(emitPtx()).contains("cp.async.bulk.tensor"));
}

TEST_F(DynamicAxis, TermsOfAProduct) {
  check(R"json({
    "name": "gradient", "axes": {"D": 1, "M": 64, "N": 64}, "dynamic": ["D"],
    "inputs": {"x": {"shape": ["D", "M"], "dtype": "f16"},
               "g": {"shape": ["D", "N"], "dtype": "f16"}},
    "outputs": {"y": {"shape": ["M", "N"], "dtype": "f32"}},
    "compute": "y[m,n] = sum(x[d,m] * g[d,n] for d in D)"})json");
}
