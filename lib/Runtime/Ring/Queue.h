// The host's end of a ring's queue, for any number of senders and receivers.
//
// Ticket t owns slot t % capacity in both directions. The kernel needs no flow
// control, since a slot takes a new request only once its last reply is gone.

#ifndef KGEN_RUNTIME_RING_QUEUE_H
#define KGEN_RUNTIME_RING_QUEUE_H

#include "Histogram.h"
#include "KGen/Runtime/Ring.h"
#include <map>

namespace kgen::ring {

class Queue {
public:
  using Ticket = Ring::Ticket;

  /// `requests` and `replies` are cleared slots, `capacity` of each.
  Queue(const RingLayout &layout, int64_t capacity, char *requests,
        char *replies);

  /// Gives nothing if the queue is full.
  std::optional<Ticket> push(const char *request);

  enum class Outcome { Taken, NotYet, Gone };
  /// `ticket` must have been sent.
  Outcome take(Ticket ticket, char *reply);
  std::optional<Ticket> takeOldest(char *reply);

  int64_t getCapacity() const { return std::ssize(slots); }
  int64_t countSent() const { return sent; }
  int64_t countProcessed();
  int64_t countReceived() const { return received; }
  const Histogram &getLatencies() const { return latencies; }

private:
  using Clock = std::chrono::steady_clock;

  /// What a slot is doing for a ticket. Its turn counts through these.
  enum Phase { Free, Sent, Claimed, Phases };
  static int64_t getTurn(Ticket ticket, Phase phase) {
    return ticket * Phases + phase;
  }

  struct alignas(64) Slot {
    std::atomic<int64_t> turn;
    Clock::time_point sentAt;
    char *request, *reply;
  };
  struct Parked {
    std::vector<char> reply;
    Clock::time_point sentAt;
  };

  Slot &getSlot(Ticket ticket) { return slots[ticket % getCapacity()]; }
  bool isAnswered(Slot &slot, Ticket ticket) const;
  bool claim(Slot &slot, Ticket ticket) const;
  void release(Slot &slot, Ticket ticket) const;
  void park(Slot &slot, Ticket ticket);
  Outcome takeParked(Ticket ticket, char *reply);
  void recordReceipt(Clock::time_point sentAt);

  const SlotFormat requestFormat, replyFormat;
  std::vector<Slot> slots;
  alignas(64) std::atomic<int64_t> sent = 0;
  alignas(64) std::atomic<int64_t> received = 0;
  /// No earlier reply is left to take.
  std::atomic<Ticket> oldest = 0;
  /// No earlier message is pending.
  alignas(64) std::atomic<Ticket> processed = 0;
  Histogram latencies;

  /// Replies that had to leave their slots before their receivers came. Without
  /// this, one slow receiver would stop every sender, itself among them.
  std::map<Ticket, Parked> parked;
  std::atomic<int64_t> parkedCount = 0;
  std::mutex parkedMutex;
};

} // namespace kgen::ring

#endif // KGEN_RUNTIME_RING_QUEUE_H
