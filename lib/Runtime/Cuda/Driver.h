// The part of the CUDA driver's interface that KGen uses. It is declared here
// and loaded at run time, so that KGen builds and starts without CUDA. Values
// and layouts are those of cuda.h, and every function exists from CUDA 12.0 on.

#ifndef KGEN_LIB_RUNTIME_CUDA_DRIVER_H
#define KGEN_LIB_RUNTIME_CUDA_DRIVER_H

#include "KGen/Runtime/Device.h"
#include "llvm/ADT/Twine.h"

namespace kgen::cuda {

enum class Status { Success = 0, NotReady = 600 };

using DeviceHandle = int;
using ContextHandle = struct OpaqueContext *;
using ModuleHandle = struct OpaqueModule *;
using FunctionHandle = struct OpaqueFunction *;
using EventHandle = struct OpaqueEvent *;
using GraphHandle = struct OpaqueGraph *;
using GraphNodeHandle = struct OpaqueGraphNode *;
using GraphExecHandle = struct OpaqueGraphExec *;

enum class DeviceAttribute {
  ClockKilohertz = 13,
  Multiprocessors = 16,
  MemoryClockKilohertz = 36,
  MemoryBusBits = 37,
  L2Bytes = 38,
  CapabilityMajor = 75,
  CapabilityMinor = 76,
  MaxSharedBytesOptIn = 97,
};
enum class FunctionAttribute { MaxDynamicSharedBytes = 8 };
enum class JitOption { ErrorLog = 5, ErrorLogBytes = 6 };
enum class StreamFlags : unsigned { NonBlocking = 1 };
enum class CaptureMode { Relaxed = 2 };
enum class DependencyFlags : unsigned { Set = 1 };
/// In a capture, `External` makes a node that records the event.
enum class RecordFlags : unsigned { Default = 0, External = 1 };
enum class HostFlags : unsigned { DeviceMap = 2 };

struct LaunchAttribute {
  enum class Id {
    Cooperative = 2,
    ClusterDimension = 4,
    ProgrammaticStreamSerialization = 6
  };
  Id id;
  alignas(8) unsigned value[16];
};
static_assert(sizeof(LaunchAttribute) == 72);

struct GraphUpdateResult {
  int result;
  GraphNodeHandle node, predecessor;
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned sharedBytes;
  Stream stream;
  LaunchAttribute *attributes;
  unsigned attributeCount;
};
static_assert(sizeof(LaunchConfig) == 56);

struct alignas(128) EncodedTensorMap {
  uint64_t opaque[16];
};
enum class MapType { UInt8 = 0, UInt16 = 1, UInt32 = 2, UInt64 = 4 };
enum class MapInterleave { None = 0 };
enum class MapSwizzle { None = 0, Bytes32 = 1, Bytes64 = 2, Bytes128 = 3 };
enum class MapPromotion { Bytes128 = 2 };
enum class MapFill { Zeros = 0 };

/// Each function's name, the version of its symbol, and its parameters.
// clang-format off
#define KGEN_CUDA_FUNCTIONS(F)                                                 \
  F(cuInit, "", unsigned)                                                      \
  F(cuGetErrorString, "", Status, const char **)                               \
  F(cuDeviceGet, "", DeviceHandle *, int)                                      \
  F(cuDeviceGetName, "", char *, int, DeviceHandle)                            \
  F(cuDeviceGetAttribute, "", int *, DeviceAttribute, DeviceHandle)            \
  F(cuDeviceTotalMem, "_v2", size_t *, DeviceHandle)                           \
  F(cuDevicePrimaryCtxRetain, "", ContextHandle *, DeviceHandle)               \
  F(cuCtxSetCurrent, "", ContextHandle)                                        \
  F(cuCtxPushCurrent, "_v2", ContextHandle)                                    \
  F(cuCtxPopCurrent, "_v2", ContextHandle *)                                   \
  F(cuMemAlloc, "_v2", Address *, size_t)                                      \
  F(cuMemFree, "_v2", Address)                                                 \
  F(cuMemHostAlloc, "", void **, size_t, HostFlags)                            \
  F(cuMemFreeHost, "", void *)                                                 \
  F(cuMemcpyHtoDAsync, "_v2", Address, const void *, size_t, Stream)           \
  F(cuMemcpyDtoHAsync, "_v2", void *, Address, size_t, Stream)                 \
  F(cuMemcpyAsync, "", Address, Address, size_t, Stream)                       \
  F(cuMemsetD8Async, "", Address, uint8_t, size_t, Stream)                     \
  F(cuModuleLoadDataEx, "", ModuleHandle *, const void *, unsigned,            \
    JitOption *, void **)                                                      \
  F(cuModuleUnload, "", ModuleHandle)                                          \
  F(cuModuleGetFunction, "", FunctionHandle *, ModuleHandle, const char *)     \
  F(cuModuleGetGlobal, "_v2", Address *, size_t *, ModuleHandle, const char *) \
  F(cuFuncSetAttribute, "", FunctionHandle, FunctionAttribute, int)            \
  F(cuOccupancyMaxActiveBlocksPerMultiprocessor, "", int *, FunctionHandle,    \
    int threads, size_t sharedBytes)                                           \
  F(cuLaunchKernelEx, "", const LaunchConfig *, FunctionHandle, void **,       \
    void **)                                                                   \
  F(cuTensorMapEncodeTiled, "", EncodedTensorMap *, MapType, uint32_t rank,    \
    Address, const int64_t *dims, const int64_t *strides, const uint32_t *box, \
    const uint32_t *steps, MapInterleave, MapSwizzle, MapPromotion, MapFill)   \
  F(cuTensorMapEncodeIm2col, "", EncodedTensorMap *, MapType, uint32_t rank,   \
    Address, const int64_t *dims, const int64_t *strides, const int *lower,    \
    const int *upper, uint32_t channels, uint32_t pixels,                      \
    const uint32_t *steps, MapInterleave, MapSwizzle, MapPromotion, MapFill)   \
  F(cuStreamCreate, "", Stream *, StreamFlags)                                 \
  F(cuStreamDestroy, "_v2", Stream)                                            \
  F(cuStreamQuery, "", Stream)                                                 \
  F(cuStreamWaitEvent, "", Stream, EventHandle, unsigned)                      \
  F(cuStreamBeginCapture, "_v2", Stream, CaptureMode)                          \
  F(cuStreamGetCaptureInfo, "_v2", Stream, int *status, uint64_t *id,          \
    GraphHandle *, const GraphNodeHandle **, size_t *)                         \
  F(cuStreamUpdateCaptureDependencies, "", Stream, const GraphNodeHandle *,    \
    size_t, DependencyFlags)                                                   \
  F(cuStreamEndCapture, "", Stream, GraphHandle *)                             \
  F(cuGraphInstantiateWithFlags, "", GraphExecHandle *, GraphHandle, uint64_t) \
  F(cuGraphLaunch, "", GraphExecHandle, Stream)                                \
  F(cuGraphExecUpdate, "_v2", GraphExecHandle, GraphHandle,                    \
    GraphUpdateResult *)                                                       \
  F(cuGraphDestroy, "", GraphHandle)                                           \
  F(cuGraphExecDestroy, "", GraphExecHandle)                                   \
  F(cuEventCreate, "", EventHandle *, unsigned)                                \
  F(cuEventRecordWithFlags, "", EventHandle, Stream, RecordFlags)              \
  F(cuEventElapsedTime, "", float *, EventHandle, EventHandle)                 \
  F(cuEventDestroy, "_v2", EventHandle)
// clang-format on

struct Driver {
  /// Fails with `ErrorKind::Missing` unless there is a driver and a GPU.
  static llvm::Expected<Driver> load();

  /// Turns a failure into an error that reads "cannot `action`: the reason".
  llvm::Error check(Status status, const llvm::Twine &action) const;

#define KGEN_DECLARE(name, version, ...) Status (*name)(__VA_ARGS__) = nullptr;
  KGEN_CUDA_FUNCTIONS(KGEN_DECLARE)
#undef KGEN_DECLARE
};

} // namespace kgen::cuda

#endif // KGEN_LIB_RUNTIME_CUDA_DRIVER_H
