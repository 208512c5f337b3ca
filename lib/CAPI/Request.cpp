// From a caller's options to the module that is compiled for them.

#include "Internal.h"
#include "KGen/Compiler/Buckets.h"
#include "KGen/Compiler/Views.h"
#include "KGen/Dialect/KGen/IR/CallOps.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Tune/Records.h"

using namespace kgen;
using namespace kgen::capi;
using namespace mlir::kgen;
using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;

static GivenSizes getGivenSizes(const kgen_options &options) {
  GivenSizes given;
  for (const kgen_axis &axis : ArrayRef(options.axes, options.axis_count))
    given.axes.push_back({axis.name, axis.size});
  for (const kgen_tensor &input : ArrayRef(options.inputs, options.input_count))
    given.inputs.push_back(
        {input.name, Shape(input.shape, input.shape + input.rank)});
  return given;
}

static std::vector<GivenView> getGivenViews(const kgen_options &options) {
  std::vector<GivenView> given;
  for (const kgen_view &view : ArrayRef(options.views, options.view_count))
    given.push_back({view.name, Shape(view.shape, view.shape + view.rank),
                     Shape(view.strides, view.strides + view.rank),
                     !view.is_unaligned});
  return given;
}

Error capi::withSizes(kgen_definition &definition, const kgen_options &options,
                      llvm::function_ref<Error(mlir::ModuleOp)> use) {
  std::scoped_lock lock(definition.mutex);
  mlir::OwningOpRef<mlir::ModuleOp> module = definition.module->clone();
  if (Error error = resolveSizes(*module, getGivenSizes(options)).takeError())
    return error;
  return use(*module);
}

Expected<Request> Request::create(kgen_definition &definition,
                                  const kgen_options &options) {
  Request request;
  request.device = options.device;
  request.schedule = options.schedule ? options.schedule : "";
  // Resolving overwrites the defaults, which the next call needs.
  request.module = definition.module->clone();
  if (Error error = resolveSizes(*request.module, getGivenSizes(options))
                        .moveInto(request.sizes))
    return error;
  Expected<std::vector<AxisSize>> strides = addViews(
      *request.module, request.sizes.signature, getGivenViews(options));
  if (!strides)
    return strides.takeError();
  llvm::append_range(request.sizes.axes, *strides);
  // Buckets exist to get schedules of their own.
  if (request.schedule.empty())
    confineToBuckets(*request.module);
  return request;
}

std::string Request::getKey() {
  std::string key;
  llvm::raw_string_ostream os(key);
  os << device << '\n';
  for (mlir::Operation &op :
       *(*module->getOps<OperatorOp>().begin()).getBody()) {
    auto axis = llvm::dyn_cast<AxisOp>(op);
    if (axis ? !axis.getDynamic() : llvm::isa<BucketOp, ViewOp>(op))
      os << op.getAttrDictionary() << '\n';
  }
  return key + schedule;
}

Expected<CompileOptions>
Request::prepare(std::function<void(llvm::StringRef)> onWarning) {
  Expected<Device &> opened = getDevice(device);
  if (!opened)
    return opened.takeError();
  CompileOptions chosen = getDefaultOptions(*opened);
  chosen.schedule = schedule;
  chosen.onWarning = std::move(onWarning);
  applyRecord(*module, *opened, chosen);
  // A record's schedule was made for dynamic axes.
  if (chosen.schedule.empty())
    fixSingleSizes(*module);
  return chosen;
}

std::vector<int64_t> Request::getAxes(const Plan &plan) const {
  std::vector<int64_t> values;
  for (const std::string &name : plan.signature.dynamicAxes)
    values.push_back(llvm::find_if(sizes.axes, [&](const AxisSize &axis) {
                       return axis.name == name;
                     })->size);
  return values;
}
