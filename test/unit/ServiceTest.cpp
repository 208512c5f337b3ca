// What the Python tests of the cache and of background compilation cannot
// reach: GPU plans without a GPU, and the moment of a cancellation.

#include "KGen/Compiler/Service.h"
#include "KGen/Frontend/Frontend.h"
#include "llvm/Support/FileSystem.h"

#include <future>
#include <gtest/gtest.h>

using namespace mlir;
using namespace mlir::kgen;
using ::kgen::Progress;

namespace {

class Service : public testing::Test {
protected:
  Service() {
    EXPECT_FALSE(llvm::sys::fs::createUniqueDirectory("kgen-test", folder));
    options.target = *findTarget("sm_90a");
    options.forEmulator = true;
  }
  ~Service() override { (void)llvm::sys::fs::remove_directories(folder); }

  MLIRContext context;
  OwningOpRef<ModuleOp> product = llvm::cantFail(parseDefinition(
      R"json({"name": "product", "axes": {"M": 256}, "dynamic": ["M"],
              "inputs": {"a": {"shape": ["M", 256], "dtype": "float16"},
                         "c": {"shape": ["M", "M"], "dtype": "float16"}},
              "outputs": {"c": {"shape": ["M", "M"], "dtype": "float16"}},
              "compute": "c[m,n] += sum(a[m,k] * a[n,k] for k in 256)"})json",
      "product.json", context));
  SmallString<128> folder;
  CompileOptions options;
};

TEST_F(Service, AGpuPlanSurvivesTheDisk) {
  auto made = llvm::cantFail(
      ProgramCache(folder.str().str()).compile(*product, options));
  auto read = ProgramCache(folder.str().str()).get(made->key);
  ASSERT_TRUE(read);
  EXPECT_EQ(read->program.code, made->program.code);
  EXPECT_EQ(read->program.target.name, "sm_90a");

  const ::kgen::Plan &plan = read->program.plan;
  EXPECT_EQ(plan.signature.outputs[0].updates, 1U);
  EXPECT_EQ(llvm::cantFail(plan.signature.outputs[0].getByteSize({3})), 18);
  EXPECT_TRUE(plan.launches.back().grid.startsEarly);
  auto getBox = [](const ::kgen::Plan &of) {
    return std::get<::kgen::TensorMapParameter>(
               of.launches.back().parameters.back())
        .box;
  };
  EXPECT_EQ(getBox(plan), getBox(made->program.plan));
}

TEST_F(Service, TheKeyFollowsTheTarget) {
  std::string key = getCacheKey(*product, options);
  --options.target.multiprocessors;
  EXPECT_NE(getCacheKey(*product, options), key);
}

TEST_F(Service, ACancelledJobStopsAtItsNextStage) {
  ProgramCache cache("");
  std::promise<void> started, cancelled;
  int questions = 0;
  // The first question comes before the job starts.
  CompileOptions pausing = options;
  pausing.isCancelled = [&] {
    if (++questions == 3) {
      started.set_value();
      cancelled.get_future().wait();
    }
    return false;
  };
  {
    CompileService service(cache, 1);
    auto running = service.submit(*product, pausing);
    auto queued = service.submit(*product, options);
    started.get_future().wait();
    EXPECT_EQ(running->poll(), Progress::Running);
    EXPECT_EQ(queued->poll(), Progress::Queued);
    EXPECT_TRUE(running->cancel() && queued->cancel());
    cancelled.set_value();
    EXPECT_EQ(toString(running->get().takeError()), "the work was cancelled");
  }
  EXPECT_EQ(questions, 3);
  EXPECT_EQ(cache.getStatistics().compilations, 0);
}

} // namespace
