#include "KGen/Measure/Checker.h"

#include "KGen/Measure/Analysis.h"
#include "KGen/Runtime/Error.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstring>

using namespace llvm;

namespace kgen {

Verdict OutputCheck::getVerdict() const {
  if (!fault.empty())
    return Verdict::Wrong;
  return 2 * comparison.illConditioned > comparison.checked
             ? Verdict::Inconclusive
             : Verdict::Right;
}

Expected<Checker> Checker::create(mlir::ModuleOp fixed, Reference reference,
                                  ArrayRef<TensorView> inputs) {
  Checker checker(std::move(reference));
  checker.inputs = inputs;
  checker.tolerances = getTolerances(fixed);
  if (Error error = checker.evaluateWanted(checker.usual))
    return error;
  return checker;
}

Error Checker::evaluateWanted(Evidence &evidence) {
  return withContext(
      "the reference",
      reference
          .evaluate(Reference::Precision::Float64, inputs, 0, evidence.winners)
          .moveInto(evidence.wanted));
}

/// The elements of `output` that the reference computed as `want`.
static Expected<HostTensor> gather(const TensorView &output,
                                   const TensorView &want,
                                   const Reference &reference) {
  Expected<HostTensor> part =
      HostTensor::allocate(output.name, output.type, want.shape);
  if (!part)
    return part.takeError();
  int64_t size = getByteSize(output.type);
  char *data = part->getData();
  forEachChunk(countElements(want), [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) {
      int64_t position = 0;
      for (auto [index, extent] :
           zip_equal(reference.locate(want, at, output.shape), output.shape))
        position = position * extent + index;
      std::memcpy(data + at * size, &output.bytes.data()[position * size],
                  size);
    }
  });
  return part;
}

static std::string formatElement(const TensorView &tensor, int64_t at) {
  if (!isFloat(tensor.type))
    return std::to_string(loadInteger(tensor.type, tensor.bytes.data(), at));
  return formatv(
      "{0}", format("%.14g", loadDouble(tensor.type, tensor.bytes.data(), at)));
}

Error Checker::evaluateOnce(std::vector<HostTensor> &witness,
                            Reference::Precision precision, double direction,
                            const Evidence &evidence) {
  if (!witness.empty())
    return Error::success();
  // Tens of float32 roundings, and well inside every tolerance.
  double share = 0x1p-18;
  for (double tolerance : tolerances)
    if (tolerance > 0)
      share = std::min(share, tolerance / 16);
  return withContext(
      "the reference",
      reference.evaluate(precision, inputs, direction * share, evidence.winners)
          .moveInto(witness));
}

Expected<Comparison> Checker::compareOutput(size_t index, const TensorView &got,
                                            Evidence &evidence) {
  auto &[winners, wanted, plain, up, down, permitted] = evidence;
  using enum Reference::Precision;
  auto judge = [&](const Witnesses &witnesses) {
    return compare(got, wanted[index], tolerances[index], witnesses);
  };
  Comparison comparison = judge({});
  if (comparison.wrong == 0)
    return comparison;

  if (Error error = evaluateOnce(plain, Plain, 0, evidence))
    return error;
  comparison = judge({&plain[index]});
  if (comparison.wrong == 0)
    return comparison;

  if (Error error = evaluateOnce(permitted, Permitted, 0, evidence))
    return error;
  comparison = judge({.plain = &plain[index], .permitted = &permitted[index]});
  // Near-ties are few, so many misses need no more evidence.
  if (comparison.wrong == 0 || comparison.wrong > 16 + comparison.checked / 8)
    return comparison;

  if (Error error = evaluateOnce(up, Plain, 1, evidence))
    return error;
  if (Error error = evaluateOnce(down, Plain, -1, evidence))
    return error;
  return judge({&plain[index], &up[index], &down[index], &permitted[index]});
}

Expected<OutputCheck> Checker::checkOutput(size_t index,
                                           const TensorView &output,
                                           Evidence &evidence) {
  const TensorView &want = evidence.wanted[index];
  std::optional<HostTensor> part;
  if (want.shape != output.shape)
    if (Error error = gather(output, want, reference).moveInto(part))
      return error;
  const TensorView &got = part ? *part : output;

  OutputCheck check{.name = output.name,
                    .elements = countElements(output),
                    .tolerance = tolerances[index]};
  Comparison &comparison = check.comparison;
  if (Error error = compareOutput(index, got, evidence).moveInto(comparison))
    return error;

  if (std::optional<int64_t> at = comparison.firstWrong)
    check.fault = formatv(
        "{0} is {1}, not {2} ({3} of {4} checked elements are wrong)",
        nameElement(output.name, reference.locate(want, *at, output.shape)),
        formatElement(got, *at), formatElement(want, *at), comparison.wrong,
        comparison.checked);
  else if (comparison.isFalselyConstant)
    check.fault = formatv("{0} is {1} everywhere, but should vary", output.name,
                          formatElement(got, 0));
  return check;
}

Expected<std::vector<OutputCheck>>
Checker::checkAll(ArrayRef<TensorView> outputs, Evidence &evidence) {
  std::vector<OutputCheck> checks(outputs.size());
  for (auto [index, output] : enumerate(outputs))
    if (Error error =
            checkOutput(index, output, evidence).moveInto(checks[index]))
      return error;
  return checks;
}

Expected<std::vector<OutputCheck>>
Checker::check(ArrayRef<TensorView> outputs) {
  Expected<std::vector<OutputCheck>> checks = checkAll(outputs, usual);
  auto isExact = [](const OutputCheck &check) {
    return check.fault.empty() && check.comparison.illConditioned == 0;
  };
  if (!checks || all_of(*checks, isExact) || !reference.hasRaces())
    return checks;
  // Other writers may have won, and all that follows must agree with those.
  Evidence following{.winners = outputs};
  if (Error error = evaluateWanted(following))
    return error;
  return checkAll(outputs, following);
}

} // namespace kgen
