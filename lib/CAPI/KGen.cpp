#include "KGen/CAPI/KGen.h"

#include "Internal.h"
#include "KGen/Compiler/Registration.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Frontend/Frontend.h"
#include "KGen/Runtime/CpuDevice.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/GpuDevice.h"
#include "KGen/Tune/Records.h"

using namespace kgen;
using namespace kgen::capi;
using namespace mlir::kgen;
using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;
using OwnedModule = mlir::OwningOpRef<mlir::ModuleOp>;

kgen_status kgen_definition_create(const char *name, const char *text,
                                   kgen_definition **result) {
  auto definition = std::make_unique<kgen_definition>();
  mlir::MLIRContext &context = definition->context;
  mlir::DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);

  Expected<OwnedModule> module = text ? parseDefinition(text, name, context)
                                      : loadDefinition(name, context);
  if (!module)
    return report(module.takeError());
  definition->module = std::move(*module);
  Expected<ResolvedSizes> sizes = resolveSizes(*definition->module);
  if (!sizes)
    return report(sizes.takeError());
  definition->signature.emplace(std::move(sizes->signature));
  *result = definition.release();
  return KGEN_OK;
}

void kgen_definition_destroy(kgen_definition *definition) { delete definition; }

const kgen_signature *
kgen_definition_get_signature(const kgen_definition *definition) {
  return &definition->signature->get();
}

static GivenSizes getGivenSizes(const kgen_options &options) {
  GivenSizes given;
  for (const kgen_axis &axis : ArrayRef(options.axes, options.axis_count))
    given.axes.push_back({axis.name, axis.size});
  for (const kgen_tensor &input : ArrayRef(options.inputs, options.input_count))
    given.inputs.push_back(
        {input.name, Shape(input.shape, input.shape + input.rank)});
  return given;
}

static ProgramKey getKey(mlir::ModuleOp module, const kgen_options &options) {
  ProgramKey key{options.device, options.schedule ? options.schedule : "", {}};
  module.walk([&](AxisOp axis) {
    if (!axis.getDynamic())
      key.staticAxes.push_back(int64_t(axis.getSize()));
  });
  return key;
}

static Expected<std::unique_ptr<Device>> openDevice(int32_t device) {
  if (device == KGEN_CPU)
    return std::make_unique<CpuDevice>();
  return GpuDevice::open(device);
}

Expected<Device &> capi::getDevice(int32_t ordinal) {
  static std::mutex mutex;
  // Never destroyed, since the CUDA driver may shut down first.
  static auto *const devices = new std::map<int32_t, std::unique_ptr<Device>>;
  std::scoped_lock lock(mutex);
  std::unique_ptr<Device> &device = (*devices)[ordinal];
  if (!device)
    if (Error error = openDevice(ordinal).moveInto(device))
      return error;
  return *device;
}

Error capi::withSizes(kgen_definition &definition, const kgen_options &options,
                      llvm::function_ref<Error(mlir::ModuleOp)> use) {
  std::scoped_lock lock(definition.mutex);
  OwnedModule module = definition.module->clone();
  if (Error error = resolveSizes(*module, getGivenSizes(options)).takeError())
    return error;
  return use(*module);
}

Expected<CompileOptions>
capi::getCompileOptions(mlir::ModuleOp sized, const kgen_options &options,
                        std::function<void(llvm::StringRef)> onWarning) {
  Expected<Device &> device = getDevice(options.device);
  if (!device)
    return device.takeError();
  CompileOptions chosen = getDefaultOptions(*device);
  chosen.schedule = options.schedule ? options.schedule : "";
  chosen.onWarning = std::move(onWarning);
  applyRecord(sized, *device, chosen);
  return chosen;
}

static Expected<std::shared_ptr<const LoadedProgram>>
compileAndLoad(mlir::ModuleOp module, const kgen_options &options,
               std::string &warnings) {
  Expected<CompileOptions> chosen =
      getCompileOptions(module, options, [&](llvm::StringRef text) {
        warnings += (text.rtrim() + "\n").str();
      });
  if (!chosen)
    return chosen.takeError();
  auto loaded = std::make_shared<LoadedProgram>();
  loaded->device = options.device;
  if (Error error =
          getCache().compile(module, *chosen).moveInto(loaded->cached))
    return error;
  const Program &program = loaded->cached->program;
  loaded->plan = program.plan;
  if (Error error = load(program, llvm::cantFail(getDevice(options.device)))
                        .moveInto(loaded->code))
    return error;
  return loaded;
}

kgen_status kgen_operator_create(kgen_definition *definition,
                                 const kgen_options *options,
                                 kgen_operator **result) {
  std::scoped_lock lock(definition->mutex);
  // Resolving overwrites the defaults, which the next call needs.
  OwnedModule module = definition->module->clone();
  Expected<ResolvedSizes> sizes =
      resolveSizes(*module, getGivenSizes(*options));
  if (!sizes)
    return report(sizes.takeError());

  std::shared_ptr<const LoadedProgram> &loaded =
      definition->programs[getKey(*module, *options)];
  std::string warnings;
  if (!loaded)
    if (Error error =
            compileAndLoad(*module, *options, warnings).moveInto(loaded))
      return report(std::move(error));

  Expected<int64_t> workspaceBytes =
      getWorkspaceBytes(loaded->plan, sizes->dynamicAxes);
  if (!workspaceBytes)
    return report(workspaceBytes.takeError());

  auto *op = new kgen_operator{SignatureView(std::move(sizes->signature)),
                               sizes->dynamicAxes,
                               loaded,
                               warnings,
                               {}};
  op->info = {op->signature.get(), *workspaceBytes,
              loaded->cached->program.schedule.c_str(), op->warnings.c_str(),
              loaded->cached->key.c_str()};
  *result = op;
  return KGEN_OK;
}

void kgen_operator_destroy(kgen_operator *op) { delete op; }

const kgen_operator_info *kgen_operator_get_info(const kgen_operator *op) {
  return &op->info;
}

kgen_status kgen_operator_run(const kgen_operator *op,
                              const kgen_argument *arguments, void *workspace,
                              void *stream) {
  return report(run(op->loaded->plan, *op->loaded->code, op->dynamicAxes,
                    arguments, workspace, stream));
}
