#include "Examination.h"

#include "KGen/Emulator/Emulator.h"
#include "KGen/Measure/Inputs.h"
#include "KGen/Measure/Job.h"
#include "KGen/Runtime/CpuDevice.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/GpuDevice.h"
#include "SmallSizes.h"
#include "UserFunction.h"
#include "WorkedExample.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using mlir::ModuleOp;

namespace kgen {

/// The instructions of a check, which a few seconds allow.
constexpr double checkBudget = 4e9, emulatorBudget = 2e6;

namespace {
class Examination {
public:
  Examination(ModuleOp definition, const ExamOptions &options, Exam &exam)
      : definition(definition), options(options), exam(exam) {}

  Error run();

private:
  Error openDevice();
  Error setAxes();
  Error compileAsDefined();
  Error loadInputs();
  Error drawInputs();
  Error checkKernel();
  Error compareWith(StringRef rival, const SafetensorsFile &file,
                    bool hasInputs);
  void record(StringRef against, Verdict verdict);

  Signature getSignature() const {
    return cantFail(mlir::kgen::resolveSizes(definition)).signature;
  }

  ModuleOp definition;
  const ExamOptions &options;
  Exam &exam;

  std::unique_ptr<Device> device;
  mlir::kgen::GivenSizes given;
  std::optional<SafetensorsFile> data;
  std::vector<HostTensor> drawn;
  std::vector<TensorView> inputs;
};
} // namespace

Error Examination::openDevice() {
  if (options.device == "gpu")
    return GpuDevice::open().moveInto(device);
  if (options.device == "emulator")
    device = std::make_unique<Emulator>(EmulatorOptions{.seed = options.seed});
  if (options.device.empty())
    consumeError(GpuDevice::open().moveInto(device));
  if (!device)
    device = std::make_unique<CpuDevice>();
  return Error::success();
}

Error Examination::setAxes() {
  for (const std::string &axis : options.axes)
    if (Error error =
            mlir::kgen::parseAxisSize(axis).moveInto(given.axes.emplace_back()))
      return error;
  return mlir::kgen::resolveSizes(definition, given).takeError();
}

/// The checks may run at other sizes.
Error Examination::compileAsDefined() {
  mlir::kgen::CompileOptions compile = mlir::kgen::getDefaultOptions(*device);
  compile.onWarning = [&](StringRef text) {
    exam.notes.push_back(text.rtrim().str());
  };
  return emit(definition, mlir::kgen::Artifact::NVVM, compile).takeError();
}

Error Examination::loadInputs() {
  if (Error error = SafetensorsFile::open(options.inputs).moveInto(data))
    return error;
  for (const TensorSpec &spec : getSignature().inputs)
    if (const TensorView *tensor = data->find(spec.name))
      given.inputs.push_back({tensor->name, tensor->shape});
  if (Error error = mlir::kgen::resolveSizes(definition, given).takeError())
    return withContext("the data do not fit", std::move(error));
  return findInputs(data->getTensors(), getSignature()).moveInto(inputs);
}

Error Examination::drawInputs() {
  shrinkForCheck(definition,
                 options.device == "emulator" ? emulatorBudget : checkBudget);
  Signature signature = getSignature();
  if (Error error = getSpareBytes(signature, *device).takeError())
    return error;
  if (Error error =
          generateInputs(*fixSizes(definition), signature, options.seed)
              .moveInto(drawn))
    return error;
  inputs = getViews(drawn);
  return Error::success();
}

void Examination::record(StringRef against, Verdict verdict) {
  constexpr StringLiteral names[] = {"right", "inconclusive", "wrong"};
  exam.checks.push_back({against.str(), names[static_cast<int>(verdict)].str(),
                         describeSizes(definition)});
}

Error Examination::checkKernel() {
  Expected<JobResult> result =
      runJob(definition, *device,
             {.compile = mlir::kgen::getDefaultOptions(*device),
              .inputs = inputs,
              .seed = options.seed,
              .time = false});
  if (!result)
    return result.takeError();
  record("its kernel on " + result->device.name, *result->verdict);
  if (result->verdict == Verdict::Wrong)
    return wrong("the kernel differs from the definition: " + result->fault);
  return Error::success();
}

/// In a file that has the inputs too, the new values of one that is updated in
/// place are called "out.NAME".
static Expected<TensorView> findOutput(const SafetensorsFile &file,
                                       const TensorSpec &spec, bool hasInputs) {
  std::string name = hasInputs && spec.updates ? "out." + spec.name : spec.name;
  const TensorView *found = file.find(name);
  if (!found)
    return wrong("it has no output '" + name + "'");
  Shape shape = cantFail(spec.getShape({}));
  if (found->type != spec.type || found->shape != shape)
    return wrong(formatv("its '{0}' is {1} [{2:$[, ]}], not {3} [{4:$[, ]}]",
                         name, getName(found->type),
                         make_range(found->shape.begin(), found->shape.end()),
                         getName(spec.type),
                         make_range(shape.begin(), shape.end())));
  return *found;
}

/// The user's outputs are judged as a kernel's would be, so a near-tie or a
/// cancellation is not taken for a difference in meaning.
Error Examination::compareWith(StringRef rival, const SafetensorsFile &file,
                               bool hasInputs) {
  auto disagree = [&](const Twine &fault) {
    record(rival, Verdict::Wrong);
    return wrong(rival + " differs from the definition: " + fault);
  };
  std::vector<TensorView> outputs;
  for (const TensorSpec &spec : getSignature().outputs)
    if (Error error =
            findOutput(file, spec, hasInputs).moveInto(outputs.emplace_back()))
      return disagree(toString(std::move(error)));

  CpuDevice cpu;
  mlir::OwningOpRef<ModuleOp> fixed = fixSizes(definition);
  auto reference = Reference::create(*fixed, cpu, {}, options.seed);
  if (!reference)
    return reference.takeError();
  auto checker = Checker::create(*fixed, std::move(*reference), inputs);
  if (!checker)
    return checker.takeError();
  checker->scaleTolerances(options.slack);
  Expected<std::vector<OutputCheck>> checks = checker->check(outputs);
  if (!checks)
    return checks.takeError();

  Verdict verdict = Verdict::Right;
  for (const OutputCheck &check : *checks) {
    if (!check.fault.empty())
      return disagree("its " + check.fault);
    verdict = std::max(verdict, check.getVerdict());
  }
  record(rival, verdict);
  return Error::success();
}

Error Examination::run() {
  if (Error error = setAxes())
    return error;
  if (Error error = openDevice())
    return error;
  if (Error error = compileAsDefined())
    return error;
  if (Error error =
          workExample(definition, options.seed).moveInto(exam.example))
    exam.notes.push_back("there is no worked example: " +
                         toString(std::move(error)));

  if (Error error = options.inputs.empty() ? drawInputs() : loadInputs())
    return error;
  if (Error error = checkKernel())
    return error;
  if (options.isSample)
    if (Error error = compareWith("the sample", *data, /*hasInputs=*/true))
      return error;
  if (options.function.empty())
    return Error::success();
  auto results = callUserFunction(options, getSignature(), inputs);
  if (!results)
    return results.takeError();
  return compareWith("the function", *results, /*hasInputs=*/false);
}

Error examineHere(StringRef definition, StringRef fileName,
                  const ExamOptions &options, Exam &exam) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  auto module = mlir::kgen::parseDefinition(definition, fileName, context);
  if (!module)
    return module.takeError();
  return Examination(**module, options, exam).run();
}

} // namespace kgen
