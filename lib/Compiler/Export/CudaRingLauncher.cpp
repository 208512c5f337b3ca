// The host's end of an exported ring's queue, for one thread at a time.

#include "CudaLauncher.h"
#include "KGen/Runtime/Ring.h"
#include "Text.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen;
using ::kgen::Operand;
using ::kgen::RingControl;
using ::kgen::RingInput;
using ::kgen::TensorSpec;
using llvm::formatv;

static_assert(offsetof(RingControl, leave) == 0 &&
              offsetof(RingControl, left) == 128);

constexpr StringLiteral kRingLauncher = R"(
/* Each word holds the number of a launch. */
struct ${ring}_control {
  alignas(128) uint64_t leave; /* The host asks that one to leave. */
  alignas(128) uint64_t left;  /* That one has left. */
};

/* Only one thread at a time may use a ring. */
struct ${ring} {
  /* These three are in pinned memory. */
  ${ring}_control *control;
  ${prefix}_request_slot *requests;
  ${prefix}_reply_slot *replies;
  char *memory;
  cudaStream_t stream;
  int blocks;
  bool is_active;
  int64_t capacity, sent, received, launches;
${fields}};

/* Launches the kernel if it has left, which it does after ${idle} ns without a
   message and after ${stay} ns in any case, so that other work gets the GPU. */
static cudaError_t ${ring}_wake(${ring} *ring) {
  if (!ring->is_active ||
      (int64_t)__atomic_load_n(&ring->control->left, __ATOMIC_ACQUIRE) < ring->launches)
    return cudaSuccess;
  cudaLaunchAttribute cooperative = {};
  cooperative.id = cudaLaunchAttributeCooperative;
  cooperative.val.cooperative = 1;
  cudaLaunchConfig_t config = {ring->blocks, ${threads}, ${shared}, ring->stream, &cooperative, 1};
  cudaError_t error = cudaLaunchKernelEx(
      &config, ${kernel},
      ${arguments});
  ring->launches += error == cudaSuccess;
  return error;
}

extern "C" cudaError_t ${ring}_activate(${ring} *ring) {
  ring->is_active = true;
  return ${ring}_wake(ring);
}

/* Waits until the kernel is off the GPU. Messages stay in the queue, and
   tensors that are updated in place can be read. */
extern "C" cudaError_t ${ring}_deactivate(${ring} *ring) {
  ring->is_active = false;
  __atomic_store_n(&ring->control->leave, ring->launches, __ATOMIC_RELEASE);
  return cudaStreamSynchronize(ring->stream);
}

extern "C" void ${ring}_destroy(${ring} *ring) {
  if (!ring)
    return;
  if (ring->stream) {
    ${ring}_deactivate(ring);
    cudaStreamDestroy(ring->stream);
  }
  cudaFreeHost(ring->control);
  cudaFree(ring->memory);
  free(ring);
}

static cudaError_t ${ring}_set_up(${ring} *ring) {
  int device, multiprocessors, each;
  size_t pinned = sizeof *ring->control +
                  ring->capacity * (sizeof *ring->requests + sizeof *ring->replies);
  cudaError_t error;
  if ((error = cudaGetDevice(&device)) ||
      (error = cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device)) ||
      (error = cudaFuncSetAttribute(${kernel}, cudaFuncAttributeMaxDynamicSharedMemorySize, ${shared})) ||
      (error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, ${kernel}, ${threads}, ${shared})) ||
      (error = cudaHostAlloc(&ring->control, pinned, cudaHostAllocMapped)) ||
      (error = cudaMalloc(&ring->memory, ${bytes})) ||
      (error = cudaMemset(ring->memory, 0, ${bytes})) ||
      (error = cudaDeviceSynchronize()) ||
      (error = cudaStreamCreateWithFlags(&ring->stream, cudaStreamNonBlocking)))
    return error;
  memset((void *)ring->control, 0, pinned);
  ring->requests = (${prefix}_request_slot *)(ring->control + 1);
  ring->replies = (${prefix}_reply_slot *)(ring->requests + ring->capacity);
  /* Each block makes every barrier slower. A launch of too many is refused. */
  ring->blocks = min(max((each < 4 ? each : 4) * multiprocessors, ${least}), ${most});
  return ${ring}_activate(ring);
}

/* Starts a ring on the current GPU, with room for `capacity` messages that are
   sent and not yet received. Tensors are dense, row-major and on the GPU. Only
   the ring may change them, and they must outlive it.

${tensors}*/
${create} {
  if (capacity < 1 || capacity > 1 << 20)
    return cudaErrorInvalidValue;
  ${ring} *ring = (${ring} *)calloc(1, sizeof *ring);
  if (!ring)
    return cudaErrorMemoryAllocation;
  ring->capacity = capacity;
${assignments}  cudaError_t error = ${ring}_set_up(ring);
  if (error)
    ${ring}_destroy(ring);
  *result = error ? NULL : ring;
  return error;
}

/* Gives cudaErrorNotReady if the queue is full. */
${send} {
  if (ring->sent - ring->received == ring->capacity)
    return cudaErrorNotReady;
  int64_t ticket = ring->sent++;
  ${prefix}_request_pack(&ring->requests[ticket % ring->capacity], request, (uint32_t)(ticket + 1));
  return ${ring}_wake(ring);
}

/* Waits for the oldest reply. Gives cudaErrorNotReady if none can come. */
${receive} {
  int64_t ticket = ring->received;
  const ${prefix}_reply_slot *slot = &ring->replies[ticket % ring->capacity];
  for (int64_t looks = 1; !${prefix}_reply_unpack(slot, reply, (uint32_t)(ticket + 1)); ++looks) {
    if (!ring->is_active || ticket == ring->sent)
      return cudaErrorNotReady;
    if (cudaError_t error = ${ring}_wake(ring))
      return error;
    /* A kernel that has faulted never answers. */
    cudaError_t state = looks % 65536 == 0 ? cudaStreamQuery(ring->stream) : cudaSuccess;
    if (state != cudaSuccess && state != cudaErrorNotReady)
      return state;
  }
  ++ring->received;
  return cudaSuccess;
}
)";

static std::string toNanoseconds(::kgen::Device::Seconds time) {
  return llvm::itostr(std::llround(time.count() * 1e9));
}

namespace {
class RingLauncher {
public:
  RingLauncher(CudaProgram &program, const ::kgen::RingLayout &layout)
      : program(program), plan(program.plan), layout(layout),
        ring(program.prefix + "_ring"),
        parameters{ring + " **result", "int64_t capacity"} {}

  std::string print(int64_t leastBlocks);

private:
  void addResident(unsigned index);
  std::string allocate(const TensorSpec &spec);
  std::string getRingInput(RingInput input, const TensorSpec &spec);
  std::string getArgument(const ::kgen::Parameter &parameter);
  std::string declare(StringRef verb, ArrayRef<std::string> all) const {
    return c::layOutSignature(
        "extern \"C\" cudaError_t " + ring + "_" + verb.str(), all);
  }

  CudaProgram &program;
  const ::kgen::Plan &plan;
  const ::kgen::RingLayout &layout;
  std::string ring;
  c::NameScope names;
  Arena arena;
  /// The field of each resident input.
  std::map<unsigned, std::string> residents;
  SmallVector<std::string> parameters;
  std::string fields, assignments, tensors;
  const std::string idle = toNanoseconds(::kgen::RingOptions().idleTime);
  const std::string stay = toNanoseconds(::kgen::RingOptions().stayTime);
};
} // namespace

void RingLauncher::addResident(unsigned index) {
  const TensorSpec &spec = layout.signature.inputs[index];
  std::string name = names.claimWithPrefix("in_", spec.name);
  residents[index] = name;
  parameters.push_back(program.declare(spec, layout.isState(spec.name), name));
  fields += "  " + parameters.back() + ";\n";
  assignments += formatv("  ring->{0} = {0};\n", name);
  tensors += describeTensor(name, spec);
}

std::string RingLauncher::allocate(const TensorSpec &spec) {
  return formatv("({0})(ring->memory + {1})", program.declare(spec, true, ""),
                 arena.add(spec));
}

std::string RingLauncher::getRingInput(RingInput input,
                                       const TensorSpec &spec) {
  switch (input) {
  case RingInput::Control:
    return "(char *)ring->control";
  case RingInput::Requests:
    return "(char *)ring->requests";
  case RingInput::Replies:
    return "(char *)ring->replies";
  case RingInput::Board:
  case RingInput::Inbox:
  case RingInput::Outbox:
    return formatv("ring->memory + {0}", arena.add(spec));
  case RingInput::Launch:
    return "ring->launches + 1";
  case RingInput::IdleTime:
    return idle;
  case RingInput::StayTime:
    return stay;
  }
  llvm_unreachable("unknown input of a ring");
}

/// The kernel has lost the parameters for the fields of messages.
std::string RingLauncher::getArgument(const ::kgen::Parameter &parameter) {
  const auto *operand = std::get_if<Operand>(&parameter);
  if (!operand)
    return "ring->capacity";
  const TensorSpec &spec = plan.getSpec(*operand);
  if (operand->kind != Operand::Kind::Input)
    return allocate(spec);
  size_t own = layout.signature.inputs.size();
  return operand->index < own
             ? "ring->" + residents.at(operand->index)
             : getRingInput(RingInput(operand->index - own), spec);
}

std::string RingLauncher::print(int64_t leastBlocks) {
  for (auto [index, spec] : llvm::enumerate(layout.signature.inputs))
    if (!layout.request.find(spec.name))
      addResident(index);
  const ::kgen::Launch &launch = plan.launches.front();
  SmallVector<std::string> arguments;
  for (const ::kgen::Parameter &parameter : launch.parameters)
    arguments.push_back(getArgument(parameter));

  const std::string &prefix = program.prefix;
  std::string self = ring + " *ring";
  return fillIn(
      kRingLauncher,
      {{"prefix", prefix},
       {"ring", ring},
       {"fields", fields},
       {"idle", idle},
       {"stay", stay},
       {"kernel", launch.kernel},
       {"threads", llvm::itostr(launch.grid.threads)},
       {"shared", llvm::itostr(launch.grid.sharedBytes)},
       {"least", llvm::itostr(leastBlocks)},
       {"most", llvm::itostr(launch.grid.blocks)},
       {"arguments", llvm::join(arguments, ",\n      ")},
       {"bytes", llvm::itostr(arena.bytes)},
       {"tensors", tensors},
       {"assignments", assignments},
       {"create", declare("create", parameters)},
       {"send",
        declare("send", {self, "const " + prefix + "_request *request"})},
       {"receive", declare("receive", {self, prefix + "_reply *reply"})}});
}

std::string mlir::kgen::printRingLauncher(CudaProgram &program,
                                          const ::kgen::RingLayout &layout,
                                          int64_t leastBlocks) {
  for (StringRef header : {"stdlib.h", "string.h"})
    program.unit.include(header);
  return RingLauncher(program, layout).print(leastBlocks);
}
