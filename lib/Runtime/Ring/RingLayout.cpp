#include "KGen/Runtime/RingLayout.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Execute.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include <atomic>
#include <cstring>
#include <immintrin.h>

using namespace llvm;

namespace kgen {

constexpr int64_t largestMessage = int64_t{1} << 31;
constexpr int64_t hostLineBytes = 64;

static std::atomic_ref<uint64_t> getWord(char *slot, int64_t index) {
  return std::atomic_ref(reinterpret_cast<uint64_t *>(slot)[index]);
}

int64_t SlotFormat::getSlotBytes() const {
  return int64_t(alignTo(isSmall() ? 2 * bytes : lineBytes + bytes, lineBytes));
}

/// Each look of the GPU's takes a slot's lines from the writer again, so it
/// claims them all at once and fills them quickly. Word by word, 3 KB took 8 to
/// 13 us, and this takes 1. No word of an aligned store can tear.
[[gnu::target("prfchw")]] static void
writeTagged(char *slot, const char *message, int64_t bytes, uint32_t tag) {
  for (int64_t at = 0; at < 2 * bytes; at += hostLineBytes)
    __builtin_prefetch(slot + at, /*isWrite=*/1);
  __m128i tags = _mm_set1_epi32(int(tag));
  auto *to = reinterpret_cast<volatile __m128i *>(slot);
  for (int64_t at = 0; at < bytes; at += sizeof(__m128i)) {
    __m128i data =
        _mm_loadu_si128(reinterpret_cast<const __m128i *>(message + at));
    *to++ = _mm_unpacklo_epi32(data, tags);
    *to++ = _mm_unpackhi_epi32(data, tags);
  }
}

void SlotFormat::write(char *slot, const char *message, uint32_t tag) const {
  if (isSmall())
    return writeTagged(slot, message, bytes, tag);
  std::memcpy(slot + lineBytes, message, bytes);
  getWord(slot, 0).store(uint64_t{tag} << 32, std::memory_order_release);
}

bool SlotFormat::hasArrived(char *slot, uint32_t tag) const {
  auto isTagged = [&](int64_t index) {
    return getWord(slot, index).load(std::memory_order_acquire) >> 32 == tag;
  };
  // Polling one line leaves the others to the GPU, and then all their misses
  // overlap.
  if (!isTagged(countWords() - 1))
    return false;
  for (int64_t at = 0; at < 8 * countWords(); at += hostLineBytes)
    __builtin_prefetch(slot + at);
  return all_of(seq(countWords()), isTagged);
}

void SlotFormat::read(char *slot, char *message) const {
  if (!isSmall()) {
    std::memcpy(message, slot + lineBytes, bytes);
    return;
  }
  for (int64_t index : seq(countWords())) {
    auto data = uint32_t(getWord(slot, index).load(std::memory_order_relaxed));
    std::memcpy(message + 4 * index, &data, 4);
  }
}

const MessageLayout::Field *MessageLayout::find(StringRef name) const {
  auto found = find_if(
      fields, [&](const Field &field) { return field.spec.name == name; });
  return found == fields.end() ? nullptr : &*found;
}

Expected<const TensorView *> findTensor(ArrayRef<TensorView> tensors,
                                        const TensorSpec &spec) {
  const auto *found = find_if(
      tensors, [&](const TensorView &view) { return view.name == spec.name; });
  if (found == tensors.end())
    return badInput("no value is given for '" + spec.name + "'");
  Shape shape = cantFail(spec.getShape({}));
  if (found->type != spec.type || found->shape != shape)
    return badInput(formatv("'{0}' is {1}[{2}], but must be {3}[{4}]",
                            spec.name, getName(found->type),
                            iterator_range(found->shape), getName(spec.type),
                            iterator_range(shape)));
  if (int64_t bytes = cantFail(spec.getByteSize({}));
      std::ssize(found->bytes) != bytes)
    return badInput(formatv("'{0}' has {1} bytes, but must have {2}", spec.name,
                            found->bytes.size(), bytes));
  return found;
}

Expected<std::vector<char>>
MessageLayout::pack(ArrayRef<TensorView> tensors) const {
  std::vector<char> message(bytes);
  for (const Field &field : fields) {
    Expected<const TensorView *> tensor = findTensor(tensors, field.spec);
    if (!tensor)
      return tensor.takeError();
    copy((*tensor)->bytes, message.begin() + field.offset);
  }
  return message;
}

std::vector<TensorView> MessageLayout::unpack(ArrayRef<char> message) const {
  std::vector<TensorView> views;
  for (const auto &[spec, offset, size] : fields)
    views.push_back({spec.name, spec.type, cantFail(spec.getShape({})),
                     StringRef(message.data() + offset, size)});
  return views;
}

static bool hasTensor(ArrayRef<TensorSpec> specs, StringRef name) {
  return any_of(specs,
                [&](const TensorSpec &spec) { return spec.name == name; });
}

bool RingLayout::isState(StringRef name) const {
  return hasTensor(signature.inputs, name) &&
         hasTensor(signature.outputs, name);
}

static Error addField(MessageLayout &message, const TensorSpec &spec) {
  Expected<int64_t> bytes = spec.getByteSize({});
  if (!bytes)
    return bytes.takeError();
  if (*bytes > largestMessage - message.bytes)
    return badInput(formatv("with '{0}', a message has more than {1} bytes",
                            spec.name, largestMessage));
  message.fields.push_back({spec, message.bytes, *bytes});
  message.bytes += int64_t(alignTo(*bytes, tensorAlignment));
  return Error::success();
}

Expected<RingLayout> RingLayout::create(Signature signature,
                                        ArrayRef<std::string> resident) {
  RingLayout layout{.signature = std::move(signature)};
  ArrayRef<TensorSpec> inputs = layout.signature.inputs;
  for (const std::string &name : resident)
    if (!hasTensor(inputs, name))
      return badInput(
          "'" + name + "' cannot be resident, since the inputs are: " +
          join(map_range(inputs, [](auto &spec) { return spec.name; }), ", "));
  for (const TensorSpec &spec : inputs)
    if (!is_contained(resident, spec.name) && !layout.isState(spec.name))
      if (Error error = addField(layout.request, spec))
        return error;
  for (const TensorSpec &spec : layout.signature.outputs)
    if (!layout.isState(spec.name))
      if (Error error = addField(layout.reply, spec))
        return error;
  // Even a message without fields needs words to carry its tag.
  for (MessageLayout *message : {&layout.request, &layout.reply})
    message->bytes = std::max(message->bytes, tensorAlignment);
  return layout;
}

} // namespace kgen
