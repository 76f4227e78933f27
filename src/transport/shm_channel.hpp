#pragma once

#include <array>
#include <atomic>

#include "plan/plan.hpp"
#include "plan/signature.hpp"
#include "plan/staging.hpp"
#include "transport/slot_cursor.hpp"

namespace hetccl {

/// All that a receiver needs of a message shares one cache line with the start of a small payload.
struct alignas(2 * cacheLine) ShmMessage {
  static constexpr size_t payloadBytes = 480;

  std::atomic<uint32_t> number;  ///< From 1. Publishes the other fields and the slot.
  uint32_t credit;               ///< ShmHeader::consumed of the opposite direction, to save a look at it.
  uint32_t offset;
  uint32_t bytes;
  Signature signature;
  std::array<std::byte, payloadBytes> payload;
};

struct ShmHeader {
  std::array<ShmMessage, Staging::ringMessages> messages;
  /// The receiver has finished with this many messages and their slots, so the sender may overwrite them.
  alignas(2 * cacheLine) std::atomic<uint32_t> consumed;
};

/// Both directions between this rank and a peer on its host, for one kind of traffic. Headers lie in shared memory; the
/// slots too, or in the receiver's device memory. Messages are reserved and published, or taken and released, in order.
class ShmChannel {
public:
  using Slot = Operand::Slot;

  struct Ring {
    ShmHeader* header;
    std::byte* slots;
  };

  /// Unless both ends are host ranks (`sharesCaches`), every payload takes a slot, and each call starts at the first.
  ShmChannel(Ring out, Ring in, size_t capacity, bool sharesCaches, bool onDevice)
      : out_(out), in_(in), capacity_(capacity), cursor_(capacity), sharesCaches_(sharesCaches), onDevice_(onDevice) {}

  const Ring& out() const { return out_; }
  const Ring& in() const { return in_; }
  size_t capacity() const { return capacity_; }
  bool onDevice() const { return onDevice_; }

  bool canReserve(uint32_t call, size_t bytes, Slot slot) {
    if (!sharesCaches_ && call != call_) {
      call_ = call;
      cursor_.restart();
    }
    const size_t needed = slotBytes(bytes, slot);
    return hasRoom(needed) || makeRoom(needed);
  }

  std::byte* reserve(size_t bytes, Slot slot) {
    const uint32_t index = reserved_++ % Staging::ringMessages;
    const SlotCursor::Slot place = cursor_.take(slotBytes(bytes, slot));
    const bool replies = slot == Slot::replies;
    sent_[index] = {place.position, replies ? takenOffset_ : static_cast<uint32_t>(place.offset),
                    slot == Slot::lends && !inlined(bytes)};
    if (inlined(bytes)) return out_.header->messages[index].payload.data();
    return replies ? in_.slots + takenOffset_ : out_.slots + place.offset;
  }

  void publish(Signature signature, size_t bytes) {
    const uint32_t index = published_ % Staging::ringMessages;
    ShmMessage& message = out_.header->messages[index];
    message.credit = released_;
    message.offset = sent_[index].offset;
    message.bytes = static_cast<uint32_t>(bytes);
    message.signature = signature;
    message.number.store(++published_, std::memory_order_release);
    // The next message is likely to be like this one. If it fits one line, owning that early saves it a round trip.
    if (bytes <= cacheLine - offsetof(ShmMessage, payload))
      prefetchForWriting(&out_.header->messages[published_ % Staging::ringMessages]);
  }

  /// The next message to take, if it has come. The lines of a small payload are polled too, so that they come with it.
  const ShmMessage* peek(size_t bytes) const {
    const ShmMessage& message = in_.header->messages[taken_ % Staging::ringMessages];
    if (inlined(bytes)) prefetch(&message, cacheLine, offsetof(ShmMessage, payload) + bytes);
    return message.number.load(std::memory_order_acquire) == taken_ + 1 ? &message : nullptr;
  }

  bool holds(const ShmMessage& message, size_t bytes) const {
    return message.bytes == bytes && (inlined(bytes) || message.offset + bytes <= capacity_);
  }

  std::byte* take(size_t bytes, Slot slot) {
    ShmMessage& message = in_.header->messages[taken_++ % Staging::ringMessages];
    noteConsumed(message.credit);
    takenOffset_ = message.offset;
    if (inlined(bytes)) return message.payload.data();
    std::byte* data = (slot == Slot::reclaims ? out_.slots : in_.slots) + takenOffset_;
    if (sharesCaches_) prefetch(data, 0, std::min(bytes, 4 * KiB));  // The processor's own prefetcher starts slowly.
    return data;
  }

  void release(size_t bytes, Slot slot) {
    if (slot == Slot::reclaims && !inlined(bytes)) ++reclaimed_;
    in_.header->consumed.store(++released_, std::memory_order_release);
  }

private:
  struct Sent {
    uint64_t position;
    uint32_t offset;
    bool lent;
  };

  static void prefetch(const void* data, size_t from, size_t to) {
    for (; from < to; from += cacheLine) __builtin_prefetch(static_cast<const char*>(data) + from);
  }

  static void prefetchForWriting(const ShmMessage* message) {
#ifdef __x86_64__  // Every such processor has the instruction, but the baseline does not promise it.
    asm volatile("prefetchw %0" : : "m"(*message));
#else
    __builtin_prefetch(message, 1);
#endif
  }

  bool inlined(size_t bytes) const { return sharesCaches_ && bytes <= ShmMessage::payloadBytes; }
  size_t slotBytes(size_t bytes, Slot slot) const { return inlined(bytes) || slot == Slot::replies ? 0 : bytes; }

  bool hasRoom(size_t bytes) const {
    if (reserved_ == freed_) return true;
    return reserved_ - freed_ < Staging::ringMessages &&
           cursor_.clears(bytes, sent_[freed_ % Staging::ringMessages].position);
  }

  void noteConsumed(uint32_t consumed) {
    if (static_cast<int32_t>(consumed - consumed_) > 0) consumed_ = consumed;
  }

  bool makeRoom(size_t bytes);
  void freeConsumed();

  Ring out_;
  Ring in_;
  size_t capacity_;
  SlotCursor cursor_;
  bool sharesCaches_;
  bool onDevice_;
  uint32_t call_ = 0;

  // Counts of our messages: freed <= consumed <= published <= reserved.
  uint32_t freed_ = 0;
  uint32_t consumed_ = 0;
  uint32_t published_ = 0;
  uint32_t reserved_ = 0;
  uint32_t reclaimed_ = 0;  ///< Lent slots that are ours again, and not yet freed.

  // Counts of the peer's messages.
  uint32_t released_ = 0;
  uint32_t taken_ = 0;
  uint32_t takenOffset_ = 0;

  std::array<Sent, Staging::ringMessages> sent_{};
};

}  // namespace hetccl
