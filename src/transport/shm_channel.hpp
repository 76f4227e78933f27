#pragma once

#include <array>
#include <atomic>

#include "plan/signature.hpp"
#include "plan/staging.hpp"
#include "transport/slot_cursor.hpp"

namespace hetccl {

/// All that a receiver needs of a message shares one cache line with the start of a small payload.
struct alignas(2 * cacheLine) ShmMessage {
  static constexpr size_t payloadBytes = 480;
  /// In `offset`, with a shuttle's number as the receiver knows it.
  static constexpr uint32_t inShuttle = 1U << 31;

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
///
/// Host ranks also have a few shuttles: slots that stay with whoever received in them last. To write where it has just
/// read, a core need not take the lines from another's cache, so data that flows both ways moves a third faster, and a
/// sum returns in the slot that it came in. A rank that holds no shuttle uses its ring, so none is ever waited for.
class ShmChannel {
public:
  struct Ring {
    ShmHeader* header;
    std::byte* slots;  ///< Its shuttles follow them.
  };

  /// Unless both ends are host ranks (`sharesCaches`), every payload takes a slot, and each call starts at the first.
  ShmChannel(Ring out, Ring in, size_t capacity, size_t shuttleBytes, bool sharesCaches, bool onDevice);

  const Ring& out() const { return out_; }
  const Ring& in() const { return in_; }
  size_t capacity() const { return capacity_; }
  bool onDevice() const { return onDevice_; }

  bool canReserve(uint32_t call, size_t bytes) {
    if (!sharesCaches_ && call != call_) {
      call_ = call;
      cursor_.restart();
    }
    const size_t needed = inlined(bytes) || hasShuttle(bytes) ? 0 : bytes;
    return hasRoom(needed) || makeRoom(needed);
  }

  /// It may be the slot that was taken last, even if that is not yet released.
  std::byte* reserve(size_t bytes) {
    const uint32_t index = reserved_++ % Staging::ringMessages;
    Sent& sent = sent_[index];
    sent.position = cursor_.position();
    if (inlined(bytes)) return out_.header->messages[index].payload.data();
    if (hasShuttle(bytes)) {
      const uint32_t shuttle = held_[--heldCount_];
      sent.offset = ShmMessage::inShuttle | (shuttle ^ Staging::shuttles);
      return shuttles_[shuttle];
    }
    const SlotCursor::Slot slot = cursor_.take(bytes);
    sent = {slot.position, static_cast<uint32_t>(slot.offset)};
    return out_.slots + slot.offset;
  }

  void publish(Signature signature, size_t bytes) {
    const uint32_t index = published_ % Staging::ringMessages;
    ShmMessage* messages = out_.header->messages.data();
    ShmMessage& message = messages[index];
    const uint32_t number = ++published_;
    message.credit = released_;
    message.offset = sent_[index].offset;
    message.bytes = static_cast<uint32_t>(bytes);
    message.signature = signature;
    message.number.store(number, std::memory_order_release);
    // The next message is likely to be like this one. If it fits one line, owning that early saves it a round trip.
    if (bytes <= cacheLine - offsetof(ShmMessage, payload))
      prefetchForWriting(&messages[number % Staging::ringMessages]);
  }

  /// The next message to take, if it has come. The lines of a small payload are polled too, so that they come with it.
  const ShmMessage* peek(size_t bytes) const {
    const ShmMessage& message = in_.header->messages[taken_ % Staging::ringMessages];
    if (inlined(bytes)) prefetch(&message, cacheLine, offsetof(ShmMessage, payload) + bytes);
    return message.number.load(std::memory_order_acquire) == taken_ + 1 ? &message : nullptr;
  }

  bool holds(const ShmMessage& message, size_t bytes) const {
    if (message.bytes != bytes) return false;
    if (inlined(bytes) || message.offset + bytes <= capacity_) return true;
    return message.offset - ShmMessage::inShuttle < held_.size() && bytes <= shuttleBytes_ && heldCount_ < held_.size();
  }

  std::byte* take(size_t bytes) {
    ShmMessage& message = in_.header->messages[taken_++ % Staging::ringMessages];
    noteConsumed(message.credit);
    if (inlined(bytes)) return message.payload.data();
    const uint32_t offset = message.offset;
    std::byte* data = offset < ShmMessage::inShuttle ? in_.slots + offset
                                                     : shuttles_[held_[heldCount_++] = offset - ShmMessage::inShuttle];
    if (sharesCaches_) prefetch(data, 0, std::min(bytes, 4 * KiB));  // The processor's own prefetcher starts slowly.
    return data;
  }

  void release() { in_.header->consumed.store(++released_, std::memory_order_release); }

private:
  struct Sent {
    uint64_t position;  ///< In the ring. A message that takes no slot there has that of the next.
    uint32_t offset;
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

  bool inlined(size_t bytes) const { return bytes < inlineLimit_; }
  bool hasShuttle(size_t bytes) const { return heldCount_ > 0 && bytes <= shuttleBytes_; }

  bool hasRoom(size_t bytes) const {
    if (reserved_ - consumed_ >= Staging::ringMessages) return false;
    return bytes == 0 || reserved_ == consumed_ ||
           cursor_.clears(bytes, sent_[consumed_ % Staging::ringMessages].position);
  }

  void noteConsumed(uint32_t consumed) {
    if (consumed - consumed_ <= published_ - consumed_) consumed_ = consumed;
  }

  bool makeRoom(size_t bytes);

  Ring out_;
  Ring in_;
  size_t capacity_;
  size_t inlineLimit_;
  size_t shuttleBytes_;
  SlotCursor cursor_;
  bool sharesCaches_;
  bool onDevice_;
  uint32_t call_ = 0;

  // Counts of our messages: consumed <= published <= reserved.
  uint32_t consumed_ = 0;
  uint32_t published_ = 0;
  uint32_t reserved_ = 0;

  // Counts of the peer's messages.
  uint32_t released_ = 0;
  uint32_t taken_ = 0;

  uint32_t heldCount_ = 0;
  std::array<uint32_t, 2 * Staging::shuttles> held_{};        ///< The last one came last.
  std::array<std::byte*, 2 * Staging::shuttles> shuttles_{};  ///< Those behind our ring, then the peer's.
  std::array<Sent, Staging::ringMessages> sent_{};
};

}  // namespace hetccl
