#include "KGen/Runtime/Call.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Footprint.h"

using namespace llvm;

namespace kgen {

static Expected<int64_t> getWorkspaceBytes(const Call &call) {
  if (!call.program)
    return badInput("the call has no program");
  return getWorkspaceBytes(call.program->plan, call.axes);
}

Error Call::check() const {
  if (Error error = getWorkspaceBytes(*this).takeError())
    return error;
  return checkBindings(program->plan.signature, {axes, inputs, outputs});
}

Error Call::reserve(Buffer &workspace, Device &device) const {
  Expected<int64_t> bytes = getWorkspaceBytes(*this);
  if (!bytes)
    return bytes.takeError();
  if (*bytes <= workspace.getSize())
    return Error::success();
  return Buffer::allocate(device, *bytes).moveInto(workspace);
}

Error Call::queue(const Buffer &workspace, Stream stream) const {
  return execute(program->plan, *program->code,
                 {axes, inputs, outputs, workspace.getAddress()}, stream);
}

static std::vector<Extent> getExtents(ArrayRef<TensorSpec> specs,
                                      ArrayRef<Address> addresses,
                                      ArrayRef<int64_t> axes) {
  std::vector<Extent> extents;
  for (auto [spec, address] : zip_equal(specs, addresses))
    if (!spec.isScalar)
      extents.push_back(
          cantFail(Footprint::get(spec, address, axes)).getExtent());
  return extents;
}

std::vector<Extent> Call::getReads() const {
  return getExtents(program->plan.signature.inputs, inputs, axes);
}

std::vector<Extent> Call::getWrites() const {
  return getExtents(program->plan.signature.outputs, outputs, axes);
}

} // namespace kgen
