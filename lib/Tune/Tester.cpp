#include "KGen/Tune/Tester.h"

#include "KGen/Runtime/Error.h"

using namespace llvm;

namespace kgen {
namespace {
struct DefaultTester : Tester {
  explicit DefaultTester(uint64_t seed) : seed(seed) {}

  Error test(Candidate &candidate, Candidate &heuristic) override {
    for (uint64_t other : {seed + 1, seed + 2})
      if (Error error = candidate.check(other, Values::Ordinary))
        return withContext("with seed " + Twine(other), std::move(error));
    for (auto values = edges.begin(); values != edges.end();) {
      Error error = candidate.check(seed, *values);
      if (error && !errorToBool(heuristic.check(seed, *values)))
        return withContext("with edge values", std::move(error));
      // Some definitions promise nothing for such values: a NaN may spread
      // through a masked product. Then no schedule passes.
      values = errorToBool(std::move(error)) ? edges.erase(values) : values + 1;
    }
    return Error::success();
  }

  uint64_t seed;
  std::vector<Values> edges{Values::Extreme, Values::NonFinite};
};
} // namespace

std::unique_ptr<Tester> createDefaultTester(uint64_t seed) {
  return std::make_unique<DefaultTester>(seed);
}

} // namespace kgen
