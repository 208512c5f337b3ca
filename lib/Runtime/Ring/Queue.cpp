#include "Queue.h"

#include "Patience.h"

namespace kgen::ring {

Queue::Queue(const RingLayout &layout, int64_t capacity, char *requests,
             char *replies)
    : requestFormat(layout.request), replyFormat(layout.reply),
      slots(capacity) {
  for (Ticket ticket = 0; ticket < capacity; ++ticket) {
    Slot &slot = slots[ticket];
    slot.turn = getTurn(ticket, Free);
    slot.request = requests + ticket * requestFormat.getSlotBytes();
    slot.reply = replies + ticket * replyFormat.getSlotBytes();
  }
}

bool Queue::isAnswered(Slot &slot, Ticket ticket) const {
  return replyFormat.hasArrived(slot.reply, SlotFormat::getTag(ticket));
}

bool Queue::claim(Slot &slot, Ticket ticket) const {
  int64_t turn = getTurn(ticket, Sent);
  return isAnswered(slot, ticket) &&
         slot.turn.compare_exchange_strong(turn, getTurn(ticket, Claimed));
}

void Queue::release(Slot &slot, Ticket ticket) const {
  slot.turn.store(getTurn(ticket + getCapacity(), Free),
                  std::memory_order_release);
}

void Queue::park(Slot &slot, Ticket ticket) {
  Parked moved{std::vector<char>(replyFormat.bytes), slot.sentAt};
  replyFormat.read(slot.reply, moved.reply.data());
  std::scoped_lock lock(parkedMutex);
  parked.emplace(ticket, std::move(moved));
  ++parkedCount;
}

std::optional<Queue::Ticket> Queue::push(const char *request) {
  Ticket ticket = sent;
  do {
    if (ticket - received >= getCapacity())
      return std::nullopt;
  } while (!sent.compare_exchange_weak(ticket, ticket + 1));

  // The kernel answers in order, and the queue was not full, so it has answered
  // the slot's last message. At worst, another thread is still copying that.
  Slot &slot = getSlot(ticket);
  Ticket last = ticket - getCapacity();
  for (Patience patience; slot.turn != getTurn(ticket, Free); patience.wait()) {
    if (!claim(slot, last))
      continue;
    park(slot, last);
    release(slot, last);
  }
  slot.sentAt = Clock::now();
  slot.turn.store(getTurn(ticket, Sent), std::memory_order_release);
  requestFormat.write(slot.request, request, SlotFormat::getTag(ticket));
  return ticket;
}

void Queue::recordReceipt(Clock::time_point sentAt) {
  latencies.add(Clock::now() - sentAt);
  ++received;
}

Queue::Outcome Queue::takeParked(Ticket ticket, char *reply) {
  if (parkedCount == 0)
    return Outcome::Gone;
  std::scoped_lock lock(parkedMutex);
  auto found = parked.extract(ticket);
  if (!found)
    return Outcome::Gone;
  --parkedCount;
  llvm::copy(found.mapped().reply, reply);
  recordReceipt(found.mapped().sentAt);
  return Outcome::Taken;
}

Queue::Outcome Queue::take(Ticket ticket, char *reply) {
  Slot &slot = getSlot(ticket);
  if (slot.turn > getTurn(ticket, Claimed))
    return takeParked(ticket, reply);
  if (!claim(slot, ticket))
    return Outcome::NotYet;
  replyFormat.read(slot.reply, reply);
  Clock::time_point sentAt = slot.sentAt;
  release(slot, ticket);
  recordReceipt(sentAt);
  return Outcome::Taken;
}

std::optional<Queue::Ticket> Queue::takeOldest(char *reply) {
  // A race may move `oldest` back, which costs only another look.
  for (Ticket ticket = oldest; ticket < sent; ++ticket) {
    Outcome outcome = take(ticket, reply);
    if (outcome == Outcome::NotYet)
      break;
    oldest.store(ticket + 1, std::memory_order_relaxed);
    if (outcome == Outcome::Taken)
      return ticket;
  }
  return std::nullopt;
}

int64_t Queue::countProcessed() {
  Ticket ticket = std::max<Ticket>(processed, received);
  // A slot that is reused during the first test has moved on by the second.
  for (; ticket < sent; ++ticket)
    if (Slot &slot = getSlot(ticket);
        !isAnswered(slot, ticket) && slot.turn <= getTurn(ticket, Sent))
      break;
  processed.store(ticket, std::memory_order_relaxed);
  return ticket;
}

} // namespace kgen::ring
