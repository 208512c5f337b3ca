// What a ring's kernel and its host agree on: which tensors travel in which
// message, how a message lies in a slot of the queue, and the words by which
// the two sides signal.

#ifndef KGEN_RUNTIME_RINGLAYOUT_H
#define KGEN_RUNTIME_RINGLAYOUT_H

#include "KGen/Runtime/Safetensors.h"

namespace kgen {

/// How a message of `bytes` crosses the bus. A slot starts with 64-bit words,
/// each with the message's tag in its upper half. A small message fills their
/// lower halves, so one trip finds it and fetches it:
///
///   small  | tag data | tag data | tag data | ...
///   large  | tag 0    | padding to a line   | data ...
struct SlotFormat {
  static constexpr int64_t lineBytes = 128;
  static constexpr int64_t largestSmall = 4096;

  /// Tags count messages from 1, so that cleared memory holds none.
  static uint32_t getTag(int64_t ticket) { return uint32_t(ticket + 1); }

  bool isSmall() const { return bytes <= largestSmall; }
  int64_t countWords() const { return isSmall() ? bytes / 4 : 1; }
  int64_t getSlotBytes() const;

  void write(char *slot, const char *message, uint32_t tag) const;
  bool hasArrived(char *slot, uint32_t tag) const;
  /// The message must have arrived.
  void read(char *slot, char *message) const;

  /// A positive multiple of `tensorAlignment`.
  int64_t bytes = 0;
};

/// A request or a reply: tensors and scalars one after another, each aligned to
/// `tensorAlignment`.
struct MessageLayout : SlotFormat {
  struct Field {
    TensorSpec spec;
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  /// Null if the message has no such field.
  const Field *find(llvm::StringRef name) const;

  /// Takes the fields from `tensors` by name, and checks their types and
  /// shapes. A scalar has rank 0.
  llvm::Expected<std::vector<char>>
  pack(llvm::ArrayRef<TensorView> tensors) const;
  /// The views point into `message`.
  std::vector<TensorView> unpack(llvm::ArrayRef<char> message) const;

  std::vector<Field> fields;
};

struct RingLayout {
  /// All sizes of `signature` are constants. `resident` names inputs; those
  /// that are outputs too are resident anyway.
  static llvm::Expected<RingLayout>
  create(Signature signature, llvm::ArrayRef<std::string> resident);

  /// Whether a tensor is updated in place, and so lasts between messages.
  bool isState(llvm::StringRef name) const;

  Signature signature;
  /// The inputs that are not resident, and the outputs that are not state.
  MessageLayout request, reply;
};

/// The tensor that `spec` names, once its type, shape and bytes are checked.
llvm::Expected<const TensorView *>
findTensor(llvm::ArrayRef<TensorView> tensors, const TensorSpec &spec);

/// In mapped memory. Each word holds the number of a launch, from 1, and has
/// one writer and a line of its own.
struct RingControl {
  /// The host asks this launch to leave.
  alignas(SlotFormat::lineBytes) uint64_t leave;
  /// This launch has left.
  alignas(SlotFormat::lineBytes) uint64_t left;
};

/// In device memory, cleared before the first launch.
struct RingBoard {
  /// How many messages earlier launches have answered.
  uint64_t served;
  /// Counts arrivals at grid barriers. Launches use the two in turn, and each
  /// clears the other.
  uint64_t arrivals[2];
};

/// What a ring's plan takes after the definition's own inputs. Its one dynamic
/// axis is the queue's capacity.
enum class RingInput {
  Control,
  /// The slots, in mapped memory.
  Requests,
  Replies,
  Board,
  /// Device memory for the current request and reply, without their tags.
  Inbox,
  Outbox,
  /// These three are int64 scalars: the launch's number, and the nanoseconds
  /// after which the kernel leaves if it is idle, and in any case.
  Launch,
  IdleTime,
  StayTime,
};

} // namespace kgen

#endif // KGEN_RUNTIME_RINGLAYOUT_H
