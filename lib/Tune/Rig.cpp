#include "Rig.h"

#include "KGen/Measure/Inputs.h"
#include "KGen/Measure/Report.h"
#include "KGen/Runtime/Error.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;
using mlir::ModuleOp;

namespace kgen {

/// A check that would take longer is sampled; there are several for each run.
constexpr Device::Seconds referenceTime{1};
/// The inputs of other cases are dropped beyond these many.
constexpr size_t mostCases = 4;
constexpr double mostKeptBytes = 1e9;

Rig::Rig(ModuleOp definition, Device &device)
    : device(device), fixed(fixSizes(definition)),
      timeout(
          getTimeout(estimatePlainTime(*isolateReductions(*fixed), device))) {}

Expected<std::unique_ptr<Rig>>
Rig::create(ModuleOp definition, Device &device,
            const std::optional<SafetensorsFile> &given, uint64_t seed) {
  std::unique_ptr<Rig> rig(new Rig(definition, device));
  if (Error error = mlir::kgen::resolveSizes(definition).moveInto(rig->sizes))
    return error;
  if (Error error = getSpareBytes(rig->getSignature(), device).takeError())
    return error;
  if (Error error = given ? findInputs(given->getTensors(), rig->getSignature())
                                .moveInto(rig->timed.inputs)
                          : rig->draw(rig->timed, seed, Values::Ordinary))
    return error;
  if (Error error = rig->addChecker(rig->timed, seed))
    return error;
  return rig;
}

double Rig::getLimitSeconds() const {
  const DeviceFacts &facts = device.getFacts();
  Cost cost = getCost(*fixed);
  auto divide = [](double work, double rate) {
    return rate > 0 ? work / rate : 0;
  };
  return std::max(divide(cost.flops, getPeakFlops(facts, cost.operandBits)),
                  divide(cost.bytes, facts.memoryBytesPerSecond));
}

double Rig::getImpossibleSeconds() const {
  /// Beyond any core's vector units.
  constexpr double coreFlops = 1e12;
  /// For the error of the clocks, and for what stays in the cache.
  constexpr double margin = 0.8;
  // A cost counts what masks and lengths exclude, which a kernel may skip.
  bool maySkip = fixed.get()
                     .walk([](mlir::arith::CmpIOp) {
                       return mlir::WalkResult::interrupt();
                     })
                     .wasInterrupted() ||
                 any_of(getSignature().inputs, [](const TensorSpec &input) {
                   return input.type == ElementType::Bool ||
                          input.type == ElementType::Int32 ||
                          input.type == ElementType::Int64;
                 });
  if (maySkip)
    return 0;
  const DeviceFacts &facts = device.getFacts();
  Cost cost = getCost(*fixed);
  if (facts.computeCapability == 0)
    return cost.flops / (coreFlops * static_cast<double>(facts.processors));
  double peak = getPeakFlops(facts, cost.operandBits <= 8 ? 8 : 16);
  return margin * std::max(peak > 0 ? cost.flops / peak : 0,
                           cost.bytes / facts.memoryBytesPerSecond);
}

/// Integers stay as they are, since they may be subscripts or lengths.
static void addEdgeValues(HostTensor &tensor, uint64_t seed, Values values) {
  constexpr int64_t spacing = 64;
  int64_t count = countElements(tensor);
  if (!isFloat(tensor.type) || count < 2)
    return;
  uint64_t draws = 0;
  auto pick = [&] {
    return static_cast<int64_t>(getRandomBits(seed, draws++) % count);
  };
  char *data = tensor.getData();
  if (values == Values::NonFinite) {
    for (double value : {NAN, INFINITY, -INFINITY})
      storeDouble(tensor.type, value, data, pick());
    return;
  }
  double large = 8 * loadDouble(tensor.type, data, pick());
  for (int64_t done = 0; done < count; done += spacing)
    for (double value : {0.0, -0.0, 0x1p-14, large, -large})
      storeDouble(tensor.type, value, data, pick());
}

Error Rig::draw(Case &test, uint64_t seed, Values values) {
  if (Error error =
          generateInputs(*fixed, getSignature(), seed).moveInto(test.generated))
    return error;
  if (values != Values::Ordinary)
    for (auto [index, tensor] : enumerate(test.generated))
      addEdgeValues(tensor, getRandomBits(~seed, index), values);
  test.inputs = getViews(test.generated);
  return Error::success();
}

Error Rig::addChecker(Case &test, uint64_t seed) {
  ReferenceLimits limits{referenceTime,
                         cantFail(getSpareBytes(getSignature(), device)) / 16};
  Expected<Reference> reference =
      Reference::create(*fixed, device, limits, seed);
  if (!reference)
    return reference.takeError();
  return Checker::create(*fixed, std::move(*reference), test.inputs)
      .moveInto(test.checker);
}

Expected<std::vector<HostTensor>> Rig::run(const Program &program,
                                           ArrayRef<TensorView> inputs) {
  Expected<Executable> executable =
      Executable::load(program, device, sizes.dynamicAxes);
  if (!executable)
    return executable.takeError();
  return executable->runWatched(inputs, timeout);
}

Error Rig::judge(const Program &program, Case &test) {
  Expected<std::vector<HostTensor>> outputs = run(program, test.inputs);
  if (!outputs)
    return outputs.takeError();
  std::vector<uint64_t> hashes;
  for (const HostTensor &output : *outputs)
    hashes.push_back(xxh3_64bits(output.bytes));
  if (test.approved.contains(hashes))
    return Error::success();
  auto checks = test.checker->check(getViews(*outputs));
  if (!checks)
    return checks.takeError();
  for (const OutputCheck &check : *checks)
    if (check.getVerdict() == Verdict::Wrong)
      return wrong(check.fault);
  test.approved.insert(hashes);
  return Error::success();
}

Error Rig::check(const Program &program) { return judge(program, timed); }

Error Rig::check(const Program &program, uint64_t seed, Values values) {
  std::pair key(seed, values);
  if (!others.contains(key)) {
    if (others.size() == mostCases || getCost(*fixed).bytes > mostKeptBytes)
      others.clear();
    Case test;
    if (Error error = draw(test, seed, values))
      return error;
    if (Error error = addChecker(test, seed))
      return error;
    others.emplace(key, std::move(test));
  }
  return judge(program, others.at(key));
}

Expected<std::vector<Timing>> Rig::time(ArrayRef<const Program *> programs,
                                        int64_t samples) {
  std::vector<Executable> executables;
  for (const Program *program : programs) {
    auto loaded = Executable::load(*program, device, sizes.dynamicAxes);
    if (!loaded)
      return loaded.takeError();
    executables.push_back(std::move(*loaded));
  }
  if (rotation.empty())
    if (Error error = createRotation(device, executables.front(), timed.inputs)
                          .moveInto(rotation))
      return error;
  std::vector<Contender> contenders;
  for (const Executable &executable : executables)
    contenders.emplace_back(
        [&](const Operands &operands) { return executable.launch(operands); });
  return timeInTurns(device, contenders, rotation, timeout, samples);
}

} // namespace kgen
