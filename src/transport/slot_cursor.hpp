#pragma once

#include <cstdint>

#include "base/types.hpp"

namespace hetccl {

/// Cuts consecutive slots from a ring of memory. Where a slot lies depends only on the sizes before it, so a device's
/// commands can name it long before it is free.
class SlotCursor {
public:
  struct Slot {
    size_t offset;
    uint64_t position;  ///< The offset, plus the capacity for each earlier lap.
  };

  explicit SlotCursor(size_t capacity = 0) : capacity_(capacity) {}

  Slot take(size_t bytes) {
    const Slot slot = peek(bytes);
    lap_ = slot.position - slot.offset;
    offset_ = slot.offset + roundUp(bytes, cacheLine);
    return slot;
  }

  /// Whether the next slot would stay clear of the one at position `oldest`, and so of all later ones.
  bool clears(size_t bytes, uint64_t oldest) const { return peek(bytes).position + bytes <= oldest + capacity_; }

  /// No later slot has a lower one.
  uint64_t position() const { return lap_ + offset_; }

  /// The next slot starts at offset 0.
  void restart() {
    if (offset_ > 0) lap_ += capacity_;
    offset_ = 0;
  }

private:
  Slot peek(size_t bytes) const {
    return offset_ + bytes <= capacity_ ? Slot{offset_, lap_ + offset_} : Slot{0, lap_ + capacity_};
  }

  size_t capacity_;
  size_t offset_ = 0;
  uint64_t lap_ = 0;
};

}  // namespace hetccl
