#pragma once

#include "runtime/channels.hpp"
#include "runtime/task.hpp"

namespace hetccl {

/// Where one operation's network transfers in one direction lie. That depends only on the transfers before, so the
/// program that names the places and the exchange that later uses them get the same from a pool each.
class SlotPool {
public:
  struct Placed {
    std::byte* data;
    uint64_t position;  ///< Of its slot. A direct transfer takes one too, so slots lie the same either way.
    bool direct;        ///< `data` is the user's memory.
  };

  explicit SlotPool(Extent pool = {}) : start_(pool.offset), slots_(pool.bytes) {}

  Placed receive(const Channels& channels, const Cursor& cursor, const Binding& binding, const Link& link) {
    return place(channels, link, direct::target(cursor, binding, link), cursor.bytes());
  }
  Placed send(const Channels& channels, const Cursor& cursor, const Binding& binding, const Link& link) {
    return place(channels, link, direct::source(cursor, binding, link), cursor.bytes());
  }

  const SlotCursor& slots() const { return slots_; }

private:
  Placed place(const Channels& channels, const Link& link, std::byte* direct, size_t bytes) {
    const SlotCursor::Slot slot = slots_.take(bytes);
    return {direct != nullptr ? direct : channels.slot(link, start_ + slot.offset), slot.position, direct != nullptr};
  }

  size_t start_;
  SlotCursor slots_;
};

}  // namespace hetccl
