#include "arrivals.hpp"

#include <sys/shm.h>
#include <sys/stat.h>

#include <random>
#include <sstream>

namespace hetccl::pytorch {

// System V memory can still be attached after its removal, so no way of ending leaves it behind.
Arrivals::Arrivals(c10d::Store& store, int rank, int size) : rank_(rank), size_(size) {
  const std::string key = "arrivals";
  if (rank != 0) {
    std::istringstream(store.get_to_str(key)) >> segment_ >> mark_;
    return;
  }
  segment_ = shmget(IPC_PRIVATE, (1 + size) * sizeof(Line), S_IRUSR | S_IWUSR);
  attach();
  shmctl(segment_, IPC_RMID, nullptr);
  std::random_device random;
  mark_ = std::uniform_int_distribution<uint64_t>()(random);
  if (lines_) lines_[0].value = mark_;
  store.set(key, c10::str(segment_, " ", mark_));
}

void Arrivals::join() {
  if (rank_ != 0) attach();
  if (lines_ && lines_[0].value != mark_) lines_.reset();  // In another container, the number means something else.
  reach(1);
}

void Arrivals::attach() {
  void* address = shmat(segment_, nullptr, 0);
  if (reinterpret_cast<intptr_t>(address) != -1) lines_.reset(static_cast<Line*>(address));
}

void Arrivals::Detach::operator()(Line* lines) const { shmdt(lines); }

void Arrivals::reach(size_t collectives) {
  if (lines_) countOf(rank_).fetch_add(collectives, std::memory_order_relaxed);
}

bool Arrivals::allFollow(Clock::duration patience) const {
  if (!lines_) return false;
  const uint64_t mine = countOf(rank_).load(std::memory_order_relaxed);
  const auto deadline = Clock::now() + patience;
  Backoff backoff;
  for (int peer = 0; peer < size_;) {
    const uint64_t theirs = countOf(peer).load(std::memory_order_relaxed);
    if (theirs >= mine) {
      ++peer;
    } else if (theirs == 0 || Clock::now() >= deadline) {
      return false;
    } else {
      backoff.pause();
    }
  }
  return true;
}

}  // namespace hetccl::pytorch
