#include "KGen/CAPI/KGen.h"

#include "Internal.h"
#include "KGen/Compiler/Compiler.h"
#include "KGen/Compiler/Registration.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Frontend/Frontend.h"
#include "KGen/Runtime/CpuDevice.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Executor.h"
#include "KGen/Runtime/GpuDevice.h"
#include "KGen/Tune/Records.h"

#include <map>
#include <mutex>

using namespace kgen;
using namespace mlir::kgen;
using capi::report;
using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;
using OwnedModule = mlir::OwningOpRef<mlir::ModuleOp>;

namespace {

/// A signature of constant sizes, and C's view of it.
class SignatureView {
public:
  explicit SignatureView(Signature constant) : signature(std::move(constant)) {
    shapes.reserve(signature.inputs.size() + signature.outputs.size());
    for (const TensorSpec &spec :
         llvm::concat<TensorSpec>(signature.inputs, signature.outputs)) {
      const Shape &shape =
          shapes.emplace_back(llvm::cantFail(spec.getShape({})));
      tensors.push_back({spec.name.c_str(), getName(spec.type).data(),
                         shape.data(), int32_t(shape.size()), spec.isScalar});
    }
    view = {tensors.data(), tensors.data() + signature.inputs.size(),
            int32_t(signature.inputs.size()),
            int32_t(signature.outputs.size())};
  }
  SignatureView(const SignatureView &) = delete;

  const kgen_signature &get() const { return view; }

private:
  Signature signature;
  std::vector<Shape> shapes;
  std::vector<kgen_tensor> tensors;
  kgen_signature view;
};

struct LoadedProgram {
  std::unique_ptr<Device> device;
  Program program;
  std::unique_ptr<Code> code;
};

/// All that decides a definition's code.
struct ProgramKey {
  int32_t device;
  std::string schedule;
  std::vector<int64_t> staticAxes;

  auto operator<=>(const ProgramKey &) const = default;
};

} // namespace

struct kgen_definition {
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  OwnedModule module;
  std::optional<SignatureView> signature;
  /// Guards the context and the programs.
  std::mutex mutex;
  std::map<ProgramKey, std::shared_ptr<const LoadedProgram>> programs;
};

struct kgen_operator {
  SignatureView signature;
  std::vector<int64_t> dynamicAxes;
  std::shared_ptr<const LoadedProgram> loaded;
  std::string warnings;
  kgen_operator_info info;
};

static thread_local std::string lastError;

kgen_status capi::report(Error error) {
  if (!error)
    return KGEN_OK;
  Failure failure = takeFailure(std::move(error));
  lastError = std::move(failure.text);
  return kgen_status(failure.kind);
}

const char *kgen_get_error() { return lastError.c_str(); }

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

Error capi::withSizes(kgen_definition &definition, const kgen_options &options,
                      llvm::function_ref<Error(mlir::ModuleOp)> use) {
  std::scoped_lock lock(definition.mutex);
  OwnedModule module = definition.module->clone();
  if (Error error = resolveSizes(*module, getGivenSizes(options)).takeError())
    return error;
  return use(*module);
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

static Expected<std::shared_ptr<const LoadedProgram>>
compileAndLoad(mlir::ModuleOp module, const ProgramKey &key,
               std::string &warnings) {
  auto loaded = std::make_shared<LoadedProgram>();
  if (Error error = openDevice(key.device).moveInto(loaded->device))
    return error;
  CompileOptions options = getDefaultOptions(*loaded->device);
  options.schedule = key.schedule;
  options.onWarning = [&](llvm::StringRef text) {
    warnings += (text.rtrim() + "\n").str();
  };
  applyRecord(module, *loaded->device, options);
  if (Error error = compile(module, options).moveInto(loaded->program))
    return error;
  if (Error error =
          load(loaded->program, *loaded->device).moveInto(loaded->code))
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

  ProgramKey key = getKey(*module, *options);
  std::shared_ptr<const LoadedProgram> &loaded = definition->programs[key];
  std::string warnings;
  if (!loaded)
    if (Error error = compileAndLoad(*module, key, warnings).moveInto(loaded))
      return report(std::move(error));
  Expected<int64_t> workspaceBytes =
      getWorkspaceBytes(loaded->program.plan, sizes->dynamicAxes);
  if (!workspaceBytes)
    return report(workspaceBytes.takeError());

  auto *op = new kgen_operator{SignatureView(std::move(sizes->signature)),
                               sizes->dynamicAxes,
                               loaded,
                               warnings,
                               {}};
  op->info = {op->signature.get(), *workspaceBytes,
              loaded->program.schedule.c_str(), op->warnings.c_str()};
  *result = op;
  return KGEN_OK;
}

void kgen_operator_destroy(kgen_operator *op) { delete op; }

const kgen_operator_info *kgen_operator_get_info(const kgen_operator *op) {
  return &op->info;
}

/// A tensor's address, or a scalar's bits.
static Expected<uint64_t> getBits(const TensorSpec &spec,
                                  kgen_argument argument) {
  if (!spec.isScalar)
    return reinterpret_cast<Address>(argument.tensor);
  uint64_t bits = 0;
  if (isFloat(spec.type)) {
    storeDouble(spec.type, argument.real, &bits);
    return bits;
  }
  storeInteger(spec.type, argument.integer, &bits);
  if (loadInteger(spec.type, &bits) != argument.integer)
    return badInput("'" + spec.name + "' is " + llvm::Twine(argument.integer) +
                    ", which does not fit " + getName(spec.type));
  return bits;
}

kgen_status kgen_operator_run(const kgen_operator *op,
                              const kgen_argument *arguments, void *workspace,
                              void *stream) {
  const Plan &plan = op->loaded->program.plan;
  const Signature &signature = plan.signature;
  llvm::SmallVector<uint64_t, 16> values;
  for (const TensorSpec &spec :
       llvm::concat<const TensorSpec>(signature.inputs, signature.outputs))
    if (Error error =
            getBits(spec, *arguments++).moveInto(values.emplace_back()))
      return report(std::move(error));
  Bindings bindings{
      .axes = op->dynamicAxes,
      .inputs = ArrayRef(values).take_front(signature.inputs.size()),
      .outputs = ArrayRef(values).take_back(signature.outputs.size()),
      .workspace = reinterpret_cast<Address>(workspace)};
  return report(execute(plan, *op->loaded->code, bindings, stream));
}
