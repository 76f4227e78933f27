#include "transport/shm_channel.hpp"

namespace hetccl {

bool ShmChannel::makeRoom(size_t bytes) {
  freeConsumed();
  if (hasRoom(bytes)) return true;
  noteConsumed(out_.header->consumed.load(std::memory_order_acquire));
  freeConsumed();
  return hasRoom(bytes);
}

void ShmChannel::freeConsumed() {
  for (; freed_ != consumed_ && freed_ != published_; ++freed_) {
    if (!sent_[freed_ % Staging::ringMessages].lent) continue;
    if (reclaimed_ == 0) return;
    --reclaimed_;
  }
}

}  // namespace hetccl
