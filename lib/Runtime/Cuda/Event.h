// A CUDA event: a place in a stream, and the time at which it was reached.

#ifndef KGEN_RUNTIME_CUDA_EVENT_H
#define KGEN_RUNTIME_CUDA_EVENT_H

#include "Context.h"
#include "KGen/Runtime/GpuDevice.h"

namespace kgen::cuda {

class Event : public Marker {
public:
  explicit Event(const Context &context) : context(context), event(context) {}

  llvm::Error record(Stream stream, RecordFlags flags = RecordFlags::Default) {
    if (!event.get())
      if (llvm::Error error = context.call(
              "create an event", &Driver::cuEventCreate, event.out(), 0U))
        return error;
    return context.call("record an event", &Driver::cuEventRecordWithFlags,
                        event.get(), stream, flags);
  }

  llvm::Error holdBack(Stream stream) const override {
    return context.call("wait for an event", &Driver::cuStreamWaitEvent, stream,
                        event.get(), 0U);
  }

  /// Both events must have been reached.
  llvm::Expected<Device::Seconds> getTimeSince(const Event &start) const {
    float milliseconds = 0;
    if (llvm::Error error =
            context.call("read the GPU's clock", &Driver::cuEventElapsedTime,
                         &milliseconds, start.event.get(), event.get()))
      return error;
    return Device::Seconds(milliseconds * 1e-3);
  }

private:
  const Context &context;
  Owned<EventHandle, &Driver::cuEventDestroy> event;
};

} // namespace kgen::cuda

#endif // KGEN_RUNTIME_CUDA_EVENT_H
