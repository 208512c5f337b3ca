// The tuner's C++ interfaces. Its behaviour is tested from Python.

#include "KGen/Support/ForeignText.h"
#include "KGen/Tune/Tuner.h"

#include <gtest/gtest.h>

using namespace kgen;
using namespace llvm;

namespace {

constexpr StringLiteral doubling = R"({
  "name": "twice", "axes": {"N": 64},
  "inputs": {"x": {"shape": ["N"], "dtype": "int8"}},
  "outputs": {"y": {"shape": ["N"], "dtype": "int8"}},
  "compute": ["y[n] = 2 * x[n]"]})";

struct OneTile : Strategy {
  Expected<std::optional<Round>>
  propose(const TuneProgress &progress) override {
    if (progress.trials.size() > 1)
      return std::nullopt;
    auto choices = cantFail(progress.space.getChoices(progress.best.schedule));
    return Round{{{"mine", cantFail(choices.apply({{"tile.n", "24"}}))}}};
  }
};

struct Ones : Tester {
  Error test(Candidate &candidate, Candidate &) override {
    std::string ones(64, 1);
    seen = cantFail(candidate.run({ones})).front().bytes;
    return Error::success();
  }

  std::string seen;
};

/// A real worker, by whose clock that tile is twice as fast as any other.
struct Biased : Worker {
  Expected<std::string> call(StringRef request, Seconds timeout) override {
    json::Value asked = cantFail(parseJson(request));
    json::Value answer =
        cantFail(parseJson(cantFail(real->call(request, timeout))));
    auto time = [](const json::Value &schedule) {
      return schedule.getAsString()->contains("n = 24") ? 1.0 : 2.0;
    };
    json::Object &members = *asked.getAsObject();
    if (members.getString("do") == "try")
      (*answer.getAsObject())["seconds"] = time(members["schedule"]);
    if (json::Array *rivals = members.getArray("schedules"))
      for (auto [timing, rival] : zip(*answer.getAsArray(), *rivals))
        (*timing.getAsObject())["median"] = time(rival);
    return printJson(answer);
  }
  void stop() override { real->stop(); }

  std::unique_ptr<Worker> real = createTuningWorker();
};

TEST(Tune, TakesAStrategyAndATester) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  auto definition =
      cantFail(mlir::kgen::parseDefinition(doubling, "twice.json", context));
  OneTile strategy;
  Ones tester;
  Biased worker;
  TuneResult result = cantFail(tune(*definition, strategy,
                                    {.device = "cpu",
                                     .records = "none",
                                     .workers = {&worker},
                                     .tester = &tester}));
  EXPECT_EQ(result.best.description, "mine");
  EXPECT_EQ(result.getSpeedup(), 2);
  EXPECT_EQ(tester.seen, std::string(64, 2));
}

} // namespace
