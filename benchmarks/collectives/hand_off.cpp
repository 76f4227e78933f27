#include "hand_off.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>

#include <array>
#include <atomic>

#include "base/error.hpp"
#include "base/types.hpp"

namespace hetccl::contest {

HandOff::HandOff(const Communicator& referee) : rank_(referee.rank()) {
  const Descriptor own = sharedMemoryFile(cacheLine);
  std::array<int, 2> owner = {getpid(), own.get()};
  referee.broadcast(owner.data(), owner.data(), owner.size(), 0);
  const Descriptor file(open(fmt::format("/proc/{}/fd/{}", owner[0], owner[1]).c_str(), O_RDWR | O_CLOEXEC));
  if (!file) throw systemError("opening the memory of rank 0, which must be on this machine");
  line_ = Mapping(file, cacheLine);
  referee.barrier();
}

void HandOff::pass(int trips) {
  if (rank_ > 1) return;
  // It orders nothing: the count of trips is all that is handed over.
  const std::atomic_ref<uint64_t> done(*reinterpret_cast<uint64_t*>(line_.data()));
  for (const uint64_t end = trips_ + trips; trips_ < end; ++trips_) {
    if (static_cast<int>(trips_ % 2) == rank_) {
      done.store(trips_ + 1, std::memory_order_relaxed);
      continue;
    }
    for (unsigned spins = 1; done.load(std::memory_order_relaxed) <= trips_; ++spins) {
      if (spins % 16'384 == 0) sched_yield();  // The two may share a core.
    }
  }
}

}  // namespace hetccl::contest
