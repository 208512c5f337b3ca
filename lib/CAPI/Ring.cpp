#include "KGen/CAPI/Ring.h"

#include "Internal.h"
#include "KGen/Compiler/Rings.h"
#include "KGen/Runtime/Error.h"

using namespace kgen;
using namespace mlir::kgen;
using capi::report;
using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;

namespace {
/// C's view of a message's layout, which must outlive it.
class MessageView {
public:
  explicit MessageView(const MessageLayout &layout) {
    shapes.reserve(layout.fields.size());
    for (const auto &[spec, offset, bytes] : layout.fields) {
      const Shape &shape =
          shapes.emplace_back(llvm::cantFail(spec.getShape({})));
      fields.push_back({{spec.name.c_str(), getName(spec.type).data(),
                         shape.data(), int32_t(shape.size()), spec.isScalar},
                        offset,
                        bytes});
    }
    view = {fields.data(), int32_t(fields.size()), layout.bytes};
  }
  MessageView(const MessageView &) = delete;

  const kgen_ring_message *get() const { return &view; }

private:
  std::vector<Shape> shapes;
  std::vector<kgen_ring_field> fields;
  kgen_ring_message view;
};
} // namespace

struct kgen_ring_program {
  int32_t device;
  RingProgram program;
  MessageView request{program.plan.layout.request};
  MessageView reply{program.plan.layout.reply};
};

struct kgen_ring {
  std::unique_ptr<Ring> ring;
};

struct kgen_ring_registry {
  RingRegistry registry;
  std::vector<std::string> names = registry.getNames();
};

kgen_status kgen_ring_compile(kgen_definition *definition,
                              const kgen_options *options,
                              const char *const *resident,
                              int32_t resident_count,
                              kgen_ring_program **result) {
  Expected<std::unique_ptr<Device>> device = capi::openDevice(options->device);
  if (!device)
    return report(device.takeError());
  CompileOptions how = getDefaultOptions(**device);
  how.schedule = options->schedule ? options->schedule : "";
  std::vector<std::string> names(resident, resident + resident_count);
  return report(capi::withSizes(
      *definition, *options, [&](mlir::ModuleOp module) -> Error {
        Expected<RingProgram> program = compileRing(module, names, how);
        if (!program)
          return program.takeError();
        *result = new kgen_ring_program{options->device, std::move(*program)};
        return Error::success();
      }));
}

void kgen_ring_program_destroy(kgen_ring_program *program) { delete program; }

const kgen_ring_message *
kgen_ring_get_request(const kgen_ring_program *program) {
  return program->request.get();
}

const kgen_ring_message *kgen_ring_get_reply(const kgen_ring_program *program) {
  return program->reply.get();
}

void kgen_ring_get_default_options(kgen_ring_options *options) {
  RingOptions usual;
  *options = {usual.capacity,
              kgen_ring_when_full(usual.whenFull),
              usual.isPersistent,
              usual.idleTime.count(),
              usual.stayTime.count(),
              usual.stallTime.count(),
              usual.blocks};
}

kgen_status kgen_ring_launch(const kgen_ring_program *program,
                             const kgen_ring_value *resident,
                             int32_t resident_count,
                             const kgen_ring_options *options,
                             kgen_ring **result) {
  std::vector<TensorView> views;
  for (const auto &[tensor, data, bytes] : ArrayRef(resident, resident_count)) {
    std::optional<ElementType> type = getElementTypeNamed(tensor.type);
    if (!type)
      return report(badInput(llvm::Twine("'") + tensor.name +
                             "' has the unknown type " + tensor.type));
    views.push_back({tensor.name,
                     *type,
                     Shape(tensor.shape, tensor.shape + tensor.rank),
                     {static_cast<const char *>(data), size_t(bytes)}});
  }
  if (uint32_t(options->when_full) > KGEN_RING_DROP)
    return report(badInput("a full queue can only block, reject or drop"));
  Expected<std::unique_ptr<Device>> device = capi::openDevice(program->device);
  if (!device)
    return report(device.takeError());
  auto ring = program->program.launch(
      std::move(*device), views,
      {options->capacity, RingOptions::WhenFull(options->when_full),
       options->is_persistent != 0, Ring::Seconds(options->idle_time),
       Ring::Seconds(options->stay_time), Ring::Seconds(options->stall_time),
       options->blocks});
  if (!ring)
    return report(ring.takeError());
  *result = new kgen_ring{std::move(*ring)};
  return KGEN_OK;
}

kgen_status kgen_ring_activate(kgen_ring *ring) {
  return report(ring->ring->activate());
}

kgen_status kgen_ring_deactivate(kgen_ring *ring) {
  return report(ring->ring->deactivate());
}

void kgen_ring_terminate(kgen_ring *ring) { ring->ring->terminate(); }

void kgen_ring_destroy(kgen_ring *ring) { delete ring; }

static kgen_status giveTicket(Expected<std::optional<Ring::Ticket>> outcome,
                              int64_t *ticket) {
  if (!outcome)
    return report(outcome.takeError());
  *ticket = outcome->value_or(KGEN_NO_TICKET);
  return KGEN_OK;
}

kgen_status kgen_ring_send(kgen_ring *ring, const void *request, int64_t bytes,
                           double timeout, int64_t *ticket) {
  return giveTicket(
      ring->ring->send({static_cast<const char *>(request), size_t(bytes)},
                       Ring::Seconds(timeout)),
      ticket);
}

kgen_status kgen_ring_try_send(kgen_ring *ring, const void *request,
                               int64_t bytes, int64_t *ticket) {
  return giveTicket(
      ring->ring->trySend({static_cast<const char *>(request), size_t(bytes)}),
      ticket);
}

kgen_status kgen_ring_receive(kgen_ring *ring, int64_t wanted, void *reply,
                              int64_t bytes, double timeout, int64_t *ticket) {
  return giveTicket(
      ring->ring->receive({static_cast<char *>(reply), size_t(bytes)},
                          wanted == KGEN_NO_TICKET ? std::nullopt
                                                   : std::optional(wanted),
                          Ring::Seconds(timeout)),
      ticket);
}

kgen_status kgen_ring_read_state(kgen_ring *ring, const char *name, void *data,
                                 int64_t bytes) {
  return report(
      ring->ring->readState(name, {static_cast<char *>(data), size_t(bytes)}));
}

/// Keeps `statuses` for this thread, and gives C's view of them.
static const kgen_ring_status *keep(std::vector<RingStatus> statuses) {
  constexpr const char *states[] = {"active", "inactive", "terminated",
                                    "failed"};
  thread_local std::vector<RingStatus> kept;
  thread_local std::vector<kgen_ring_status> views;
  kept = std::move(statuses);
  views.clear();
  for (const RingStatus &own : kept)
    views.push_back({own.name.c_str(), states[int(own.state)],
                     own.fault.c_str(), own.isRunning, own.blocks, own.capacity,
                     own.launches, own.pending, own.processed, own.received,
                     own.dropped, own.rejected, own.uptime.count(),
                     own.throughput, own.p50.count(), own.p90.count(),
                     own.p99.count()});
  return views.data();
}

void kgen_ring_get_status(const kgen_ring *ring, kgen_ring_status *status) {
  *status = *keep({ring->ring->getStatus()});
}

kgen_status kgen_ring_registry_create(const char *folder,
                                      kgen_ring_registry **result) {
  Expected<RingRegistry> registry = RingRegistry::open(folder);
  if (!registry)
    return report(registry.takeError());
  *result = new kgen_ring_registry{std::move(*registry)};
  return KGEN_OK;
}

void kgen_ring_registry_destroy(kgen_ring_registry *registry) {
  delete registry;
}

const char *kgen_ring_registry_get_name(const kgen_ring_registry *registry,
                                        int32_t index) {
  return size_t(index) < registry->names.size() ? registry->names[index].c_str()
                                                : nullptr;
}

kgen_status kgen_ring_registry_find(const kgen_ring_registry *registry,
                                    const char *name,
                                    kgen_definition **result) {
  Expected<std::string> path = registry->registry.find(name);
  return path ? kgen_definition_create(path->c_str(), nullptr, result)
              : report(path.takeError());
}

const kgen_ring_status *
kgen_ring_registry_get_running(const kgen_ring_registry *registry,
                               int32_t *count) {
  std::vector<RingStatus> running = registry->registry.getRunning();
  *count = int32_t(running.size());
  return keep(std::move(running));
}
