#include "transport/shm_channel.hpp"

namespace hetccl {

ShmChannel::ShmChannel(Ring out, Ring in, size_t capacity, size_t shuttleBytes, bool sharesCaches, bool onDevice)
    : out_(out),
      in_(in),
      capacity_(capacity),
      inlineLimit_(sharesCaches ? ShmMessage::payloadBytes + 1 : 0),
      shuttleBytes_(shuttleBytes),
      cursor_(capacity),
      sharesCaches_(sharesCaches),
      onDevice_(onDevice) {
  for (uint32_t shuttle = 0; shuttle < Staging::shuttles && shuttleBytes > 0; ++shuttle) {
    shuttles_[shuttle] = out.slots + capacity + shuttle * shuttleBytes;
    shuttles_[shuttle ^ Staging::shuttles] = in.slots + capacity + shuttle * shuttleBytes;
    held_[heldCount_++] = shuttle;
  }
}

bool ShmChannel::makeRoom(size_t bytes) {
  noteConsumed(out_.header->consumed.load(std::memory_order_acquire));
  return hasRoom(bytes);
}

}  // namespace hetccl
