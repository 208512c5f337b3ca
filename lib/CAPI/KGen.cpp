#include "KGen/CAPI/KGen.h"

#include "Internal.h"
#include "KGen/Compiler/Registration.h"
#include "KGen/Emulator/Emulator.h"

#include "KGen/Frontend/Frontend.h"
#include "KGen/Runtime/CpuDevice.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/GpuDevice.h"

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

Expected<std::unique_ptr<Device>> capi::openDevice(int32_t ordinal) {
  if (ordinal == KGEN_EMULATOR)
    return std::make_unique<Emulator>();
  if (ordinal == KGEN_CPU)
    return std::make_unique<CpuDevice>();
  return GpuDevice::open(ordinal);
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

static Expected<std::shared_ptr<const LoadedProgram>>
compileAndLoad(Request &request, int32_t device, std::string &warnings) {
  Expected<CompileOptions> chosen = request.prepare(
      [&](llvm::StringRef text) { warnings += (text.rtrim() + "\n").str(); });
  if (!chosen)
    return chosen.takeError();
  auto loaded = std::make_shared<LoadedProgram>();
  loaded->device = device;
  if (Error error =
          getCache().compile(*request.module, *chosen).moveInto(loaded->cached))
    return error;
  const Program &program = loaded->cached->program;
  loaded->plan = program.plan;
  if (Error error = load(program, llvm::cantFail(getDevice(device)))
                        .moveInto(loaded->code))
    return error;
  return loaded;
}

kgen_status kgen_operator_create(kgen_definition *definition,
                                 const kgen_options *options,
                                 kgen_operator **result) {
  std::scoped_lock lock(definition->mutex);
  Expected<Request> request = Request::create(*definition, *options);
  if (!request)
    return report(request.takeError());

  std::shared_ptr<const LoadedProgram> &loaded =
      definition->programs[request->getKey()];
  std::string warnings;
  if (!loaded)
    if (Error error = compileAndLoad(*request, options->device, warnings)
                          .moveInto(loaded))
      return report(std::move(error));

  std::vector<int64_t> axes = request->getAxes(loaded->plan);
  Expected<int64_t> workspaceBytes = getWorkspaceBytes(loaded->plan, axes);
  if (!workspaceBytes)
    return report(workspaceBytes.takeError());

  auto *op =
      new kgen_operator{SignatureView(std::move(request->sizes.signature)),
                        axes,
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

static Error waitFor(int32_t ordinal, Stream stream) {
  Expected<Device &> device = getDevice(ordinal);
  if (!device)
    return device.takeError();
  auto *gpu = dynamic_cast<GpuDevice *>(&*device);
  if (!gpu)
    return Error::success();
  // A stream of its own keeps this thread from waiting for other threads' work.
  std::unique_ptr<GpuDevice> waiter;
  std::unique_ptr<Marker> end;
  if (Error error = gpu->openSibling().moveInto(waiter))
    return error;
  if (Error error = gpu->mark(stream).moveInto(end))
    return error;
  if (Error error = end->holdBack(waiter->getStream()))
    return error;
  return waiter->synchronize();
}

kgen_status kgen_stream_wait(int32_t device, void *stream) {
  return report(waitFor(device, stream));
}
