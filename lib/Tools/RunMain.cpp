// kgen-run: turns flags into a job, or into a compilation alone.

#include "CommonFlags.h"
#include "Exports.h"
#include "KGen/CAPI/Tools.h"
#include "KGen/Compiler/Accelerators.h"
#include "KGen/Emulator/Emulator.h"
#include "KGen/Measure/Report.h"
#include "KGen/Measure/RingJob.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Files.h"
#include "KGen/Runtime/GpuDevice.h"
#include "KGen/Tune/Records.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;
using namespace ::kgen;
using mlir::ModuleOp;
using mlir::kgen::Artifact;
using mlir::kgen::CompileOptions;
using mlir::kgen::Target;

constexpr StringLiteral toolName = "kgen-run";
constexpr unsigned mostMultiprocessors = 1024;

namespace {
struct RunFlags : CommonFlags {
  cl::opt<std::string> outputs{"outputs", own, cl::value_desc("file"),
                               cl::desc("Write the outputs as safetensors")};
  cl::opt<std::string> intrinsics{
      "intrinsics", own, cl::value_desc("LIB.so"),
      cl::desc("The simulator or driver of the --target file's accelerator")};
  cl::opt<bool> naive{"naive", own,
                      cl::desc("Run plain loops in place of a schedule")};
  cl::opt<bool> ring{
      "ring", own, cl::desc("Make one resident kernel that answers messages")};
  cl::list<std::string> resident{
      "resident", own, cl::CommaSeparated, cl::value_desc("name,..."),
      cl::desc(
          "The inputs that a ring loads once; the others are its request")};
  cl::opt<unsigned> sms{"sms", own, cl::value_desc("count"),
                        cl::init(EmulatorOptions().multiprocessors),
                        cl::desc("The emulator's multiprocessors")};
  cl::opt<double> checkSeconds{
      "check-seconds", own, cl::init(JobOptions().checkTime.count()),
      cl::desc("Check a sample if everything would take longer (default: 10)")};
  cl::opt<bool> noCheck{"no-check", own, cl::desc("Skip the check")};
  cl::opt<bool> noTime{"no-time", own, cl::desc("Skip the timing")};
  cl::opt<std::string> emit{
      "emit", own, cl::value_desc("stage"),
      cl::desc(
          "Only compile, as far as kgen, kernels, linalg, schedule, tiled, "
          "tile, nvvm, ring, header, llvm, ptx or cubin; or export as cuda, "
          "library, program or, for an accelerator, c")};
  cl::opt<bool> explain{
      "explain", own,
      cl::desc("Only compile, and say what each kernel does and why")};
  cl::opt<std::string> emitPath{
      "o", own, cl::init("-"), cl::value_desc("file"),
      cl::desc("Where --emit writes (default: standard output)")};
};
} // namespace

static bool makesRing(const RunFlags &flags) {
  return flags.ring || flags.emit == "ring" || flags.emit == "header";
}

/// Refuses a flag that would be ignored.
static Error checkFlags(const RunFlags &flags) {
  bool emits = flags.emit.getNumOccurrences();
  if (flags.emitPath.getNumOccurrences() && !emits)
    return badInput("-o needs --emit; results are written by --outputs");
  if (emits && (flags.outputs.getNumOccurrences() || flags.naive || flags.json))
    return badInput("--emit cannot go with --outputs, --naive or --json");
  if (flags.explain &&
      (emits || flags.outputs.getNumOccurrences() || flags.naive || flags.json))
    return badInput(
        "--explain cannot go with --emit, --outputs, --naive or --json");
  if (flags.naive && flags.schedule.getNumOccurrences())
    return badInput("--naive takes no --schedule");
  if (!flags.resident.empty() && !makesRing(flags))
    return badInput("--resident needs --ring");
  if (makesRing(flags) &&
      (flags.device == DeviceKind::Cpu || flags.target == "cpu"))
    return badInput("a ring runs on a GPU or on the emulator, not on the CPU");
  if (flags.sms.getNumOccurrences() && flags.device != DeviceKind::Emulator)
    return badInput("--sms needs --device emulator");
  if (flags.sms < 1 || flags.sms > mostMultiprocessors)
    return badInput("--sms must be from 1 to " + Twine(mostMultiprocessors));
  if (!(flags.checkSeconds >= 0))
    return badInput("--check-seconds must not be negative");
  return Error::success();
}

static Error checkAcceleratorFlags(const RunFlags &flags, bool isAccelerator) {
  bool runs = !flags.explain && !flags.emit.getNumOccurrences();
  if (!flags.intrinsics.empty() && !(isAccelerator && runs))
    return badInput("--intrinsics needs an accelerator's file as --target, and "
                    "cannot go with --emit or --explain");
  if (!isAccelerator)
    return Error::success();
  if (flags.naive || makesRing(flags) || flags.schedule.getNumOccurrences() ||
      is_contained(exportNames, flags.emit))
    return badInput("a custom accelerator has no --naive, --ring or "
                    "--schedule, and is exported only by --emit c");
  if (runs && flags.intrinsics.empty())
    return badInput(
        "to run on a custom accelerator, name its simulator or driver with "
        "--intrinsics LIB.so; --emit c and --explain need none");
  return Error::success();
}

static Expected<std::unique_ptr<Device>>
openDevice(const RunFlags &flags, const std::optional<Target> &target) {
  if (flags.device == DeviceKind::Emulator)
    return std::make_unique<Emulator>(
        EmulatorOptions{.multiprocessors = flags.sms, .seed = flags.seed});
  if (flags.device == DeviceKind::Cpu || (target && !target->isGpu))
    return std::make_unique<CpuDevice>();
  Expected<std::unique_ptr<GpuDevice>> gpu = GpuDevice::open();
  if (gpu || flags.device == DeviceKind::Gpu || target || makesRing(flags))
    return gpu;
  WithColor::note(errs(), toolName)
      << "using the CPU: " << toString(gpu.takeError()) << '\n';
  return std::make_unique<CpuDevice>();
}

/// Without a device, the target keeps its own count of multiprocessors.
static Expected<CompileOptions> getCompileOptions(ModuleOp definition,
                                                  const RunFlags &flags,
                                                  std::optional<Target> target,
                                                  const Device *device) {
  CompileOptions options;
  if (device)
    options = mlir::kgen::getDefaultOptions(*device);
  if (device && target)
    target->multiprocessors = options.target.multiprocessors;
  options.target = target.value_or(options.target);
  if (makesRing(flags))
    options.ring.emplace(flags.resident.begin(), flags.resident.end());
  options.onWarning = [](StringRef text) { errs() << text.rtrim() << '\n'; };
  if (Error error = flags.readSchedule().moveInto(options.schedule))
    return error;
  // A record may ask for clusters, which a ring cannot have.
  if (device && !flags.naive && flags.emit != "cuda" && !options.ring &&
      options.target.file.empty() &&
      applyRecord(definition, *device, options, flags.records))
    WithColor::note(errs(), toolName)
        << "using the tuned schedule; --records none gives the heuristic's\n";
  return options;
}

/// The options for compiling alone, where code for a GPU that is not here is
/// for the tuned target.
static Expected<CompileOptions> getOfflineOptions(ModuleOp definition,
                                                  const RunFlags &flags,
                                                  std::optional<Target> target,
                                                  bool needsGpu) {
  needsGpu |= flags.device == DeviceKind::Gpu || makesRing(flags);
  std::optional<Target> fallback = target;
  if (!target && needsGpu && flags.device != DeviceKind::Cpu)
    fallback = mlir::kgen::findTarget("sm_90a");
  std::optional<std::unique_ptr<Device>> device =
      expectedToOptional(openDevice(flags, fallback));
  return device ? getCompileOptions(definition, flags, target, device->get())
                : getCompileOptions(definition, flags, fallback, nullptr);
}

static Error explain(ModuleOp definition, const RunFlags &flags,
                     std::optional<Target> target) {
  Expected<CompileOptions> options =
      getOfflineOptions(definition, flags, target, /*needsGpu=*/false);
  if (!options)
    return options.takeError();
  Expected<std::string> text = mlir::kgen::explain(definition, *options);
  if (!text)
    return text.takeError();
  const Target &chosen = options->target;
  outs() << "target " << (chosen.file.empty() ? chosen.name : chosen.file)
         << '\n'
         << *text;
  return Error::success();
}

static Error writeEmitted(const RunFlags &flags, Expected<std::string> code) {
  if (!code)
    return code.takeError();
  if (flags.emitPath != "-")
    return replaceFile(flags.emitPath, [&](raw_ostream &os) { os << *code; });
  if (flags.emit == "cubin" && outs().is_displayed())
    return badInput("a cubin is no text; name a file with -o");
  outs() << *code;
  return Error::success();
}

static Error emit(ModuleOp definition, const RunFlags &flags,
                  std::optional<Target> target) {
  if (flags.emit == "c") {
    Expected<CompileOptions> options =
        getCompileOptions(definition, flags, target, nullptr);
    return options
               ? writeEmitted(flags, mlir::kgen::emitC(definition, *options))
               : options.takeError();
  }
  if (is_contained(exportNames, flags.emit)) {
    Expected<CompileOptions> options =
        getOfflineOptions(definition, flags, target, /*needsGpu=*/true);
    return options
               ? writeExport(definition, flags.emit, *options, flags.emitPath)
               : options.takeError();
  }
  Expected<Artifact> artifact = mlir::kgen::parseArtifact(flags.emit);
  if (!artifact)
    return badInput(toString(artifact.takeError()) + ", " +
                    join(ArrayRef(exportNames), ", ") + ", c");
  Expected<CompileOptions> options = getOfflineOptions(
      definition, flags, target,
      *artifact == Artifact::NVVM || *artifact >= Artifact::PTX);
  if (!options)
    return options.takeError();

  return writeEmitted(flags, mlir::kgen::emit(definition, *artifact, *options));
}

static Error runAndReport(ModuleOp definition, const RunFlags &flags,
                          const std::optional<Target> &target,
                          const std::optional<SafetensorsFile> &data,
                          Device &device, raw_ostream &report) {
  // A simulator's time says nothing, and further runs would add to its counts.
  JobOptions options{.seed = flags.seed,
                     .check = !flags.noCheck,
                     .time = !flags.noTime && flags.intrinsics.empty(),
                     .naive = flags.naive,
                     .checkTime =
                         Device::Seconds(flags.checkSeconds.getValue())};
  if (data)
    options.inputs = data->getTensors();
  if (Error error = getCompileOptions(definition, flags, target, &device)
                        .moveInto(options.compile))
    return error;

  Expected<JobResult> result =
      flags.ring
          ? runRingJob(
                definition, [&] { return openDevice(flags, target); }, options)
          : runJob(definition, device, options);
  if (!result)
    return result.takeError();
  if (flags.json)
    printJsonReport(*result, report);
  else
    printReport(*result, report);
  report.flush();
  if (flags.outputs.getNumOccurrences() && !result->outputs.empty())
    if (Error error =
            writeSafetensors(flags.outputs, getViews(result->outputs)))
      return error;
  return result->verdict == Verdict::Wrong ? wrong(result->fault)
                                           : Error::success();
}

static Error run(const RunFlags &flags) {
  if (Error error = checkFlags(flags))
    return error;
  Expected<std::optional<Target>> target = flags.getTarget();
  if (!target)
    return target.takeError();
  bool isAccelerator = *target && !(*target)->file.empty();
  if (Error error = checkAcceleratorFlags(flags, isAccelerator))
    return error;

  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  std::optional<SafetensorsFile> data;
  auto definition = flags.load(context, data);
  if (!definition)
    return definition.takeError();
  if (flags.explain)
    return explain(**definition, flags, *target);
  if (flags.emit.getNumOccurrences())
    return emit(**definition, flags, *target);
  auto runOn = [&](Device &device, raw_ostream &report) {
    return runAndReport(**definition, flags, *target, data, device, report);
  };
  if (isAccelerator)
    return mlir::kgen::runWithIntrinsics(**target, flags.intrinsics, runOn);
  Expected<std::unique_ptr<Device>> device = openDevice(flags, *target);
  return device ? runOn(**device, outs()) : device.takeError();
}

int kgen_run_main(int argc, char **argv) {
  // LLVM registers hundreds of options of its own, which are not for users.
  cl::ResetCommandLineParser();
  RunFlags flags;
  if (!flags.parse(argc, argv,
                   "Compiles an operator, checks it and times it.\n"))
    return static_cast<int>(ErrorKind::BadInput);
  return finish(toolName, run(flags));
}
