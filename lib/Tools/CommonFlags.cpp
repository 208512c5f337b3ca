#include "CommonFlags.h"

#include "KGen/Compiler/Installation.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "KGen/Target/Accelerator.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;
using mlir::ModuleOp;
using mlir::kgen::Target;

namespace kgen {

constexpr int64_t mostScheduleBytes = 1 << 20;

CommonFlags::CommonFlags()
    : definition(cl::Positional, cl::Required, own,
                 cl::desc("DEFINITION.json | MODULE.mlir")),
      device("device", own, cl::init(DeviceKind::Any),
             cl::desc("Where to run (default: the GPU if there is one, else "
                      "the CPU)"),
             cl::values(clEnumValN(DeviceKind::Gpu, "gpu", "An NVIDIA GPU"),
                        clEnumValN(DeviceKind::Cpu, "cpu",
                                   "All cores of this machine"),
                        clEnumValN(DeviceKind::Emulator, "emulator",
                                   "The GPU's kernels, run on the CPU"))),
      target("target", own, cl::value_desc("name"),
             cl::desc("sm_90a, sm_80, cpu or an accelerator's target file "
                      "(default: the device's own)")),
      axes("axis", own, cl::value_desc("NAME=SIZE"),
           cl::desc("Replace an axis's size; repeatable")),
      inputs("inputs", own, cl::value_desc("file"),
             cl::desc(
                 "Read the inputs from safetensors (default: random values)")),
      schedule("schedule", own, cl::value_desc("file"),
               cl::desc("Use this schedule (default: the tuning record, else "
                        "the heuristic's)")),
      records("records", own, cl::value_desc("file"),
              cl::desc("The tuning records, or none (default: $KGEN_RECORDS, "
                       "else ~/.cache/kgen/records.sqlite)")),
      seed("seed", own, cl::init(0), cl::value_desc("number"),
           cl::desc("Seed the inputs, and whatever else is random")),
      json("json", own, cl::desc("Report as JSON")) {}

bool CommonFlags::parse(int argc, char **argv, StringRef overview) {
  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter(mlir::kgen::printVersion);
  return cl::ParseCommandLineOptions(argc, argv, overview, &errs());
}

Expected<std::optional<Target>> CommonFlags::getTarget() const {
  if (!target.getNumOccurrences())
    return std::nullopt;
  Expected<Target> found = mlir::kgen::accel::findTargetOrFile(target);
  if (!found)
    return found.takeError();
  if (device != DeviceKind::Any && found->isGpu == (device == DeviceKind::Cpu))
    return badInput("the target '" + target +
                    "' does not run on that --device");
  return *found;
}

Expected<std::string> CommonFlags::readSchedule() const {
  if (!schedule.getNumOccurrences())
    return "";
  Expected<std::string> text = readFile(schedule, mostScheduleBytes);
  if (text && text->empty())
    return badInput("the schedule '" + schedule + "' is empty");
  return text;
}

static Error settleSizes(ModuleOp definition, ArrayRef<std::string> axes,
                         const std::optional<SafetensorsFile> &data) {
  mlir::kgen::GivenSizes given;
  for (const std::string &axis : axes)
    if (Error error =
            mlir::kgen::parseAxisSize(axis).moveInto(given.axes.emplace_back()))
      return error;
  // The file may hold other tensors too, as a checkpoint does.
  if (data)
    definition.walk([&](mlir::kgen::InputOp input) {
      if (const TensorView *tensor = data->find(input.getName()))
        given.inputs.push_back({tensor->name, tensor->shape});
    });
  return mlir::kgen::resolveSizes(definition, given).takeError();
}

Expected<mlir::OwningOpRef<ModuleOp>>
CommonFlags::load(mlir::MLIRContext &context,
                  std::optional<SafetensorsFile> &data) const {
  auto module = mlir::kgen::loadDefinition(definition, context);
  if (!module)
    return module.takeError();
  if (inputs.getNumOccurrences())
    if (Error error = SafetensorsFile::open(inputs).moveInto(data))
      return error;
  if (Error error = settleSizes(**module, axes, data))
    return error;
  return module;
}

Error checkDestination(StringRef path, ArrayRef<StringRef> inputs) {
  if (path.empty())
    return Error::success();
  if (StringRef folder = sys::path::parent_path(path);
      !folder.empty() && !sys::fs::is_directory(folder))
    return badInput("cannot write " + path + ": there is no folder " + folder);
  if (sys::fs::is_directory(path))
    return badInput("cannot write " + path + ", which is a folder");
  for (StringRef input : inputs)
    if (path == input || sys::fs::equivalent(path, input))
      return badInput("cannot write " + path + ", which is also an input");
  return Error::success();
}

int finish(StringRef toolName, Error error) {
  if (!error)
    return 0;
  Failure failure = takeFailure(std::move(error));
  WithColor::error(errs(), toolName) << StringRef(failure.text).rtrim() << '\n';
  return static_cast<int>(failure.kind);
}

} // namespace kgen
