#include "monitored_barrier.hpp"

#include "base/backoff.hpp"

namespace hetccl::pytorch {
namespace {

/// Counts the barriers that a rank has reached.
std::string arrivalsKey(int rank) { return c10::str("monitored/", rank); }

/// Polls, since the store's own wait would log its timeout and hold up the store's other users.
bool appears(const std::function<bool()>& condition, Clock::time_point deadline) {
  constexpr milliseconds period{2};
  while (!condition()) {
    if (Clock::now() >= deadline) return false;
    std::this_thread::sleep_for(period);
  }
  return true;
}

}  // namespace

void passMonitoredBarrier(c10d::Store& store, int rank, int size, milliseconds timeout, bool nameAllRanks) {
  const auto deadline = Clock::now() + timeout;
  const int64_t round = store.add(arrivalsKey(rank), 1);
  const auto passed = c10::str("monitored/passed/", round);
  if (rank != 0) {
    if (appears([&] { return store.check({passed}); }, deadline)) return;
    raise(c10::str("Rank ", rank, " successfully reached monitoredBarrier, but received errors while waiting for ",
                   "send/recv from rank 0, whose error names the ranks that are missing"));
  }

  if (size > 1 && timeout <= milliseconds::zero())
    raise("Rank 0 timed out in monitoredBarrier, which was given no time");
  std::vector<int> missing;
  for (int peer = 1; peer < size && (nameAllRanks || missing.empty()); ++peer) {
    if (!appears([&] { return store.add(arrivalsKey(peer), 0) >= round; }, deadline)) missing.push_back(peer);
  }
  if (!missing.empty()) {
    raise(c10::str(nameAllRanks ? "Ranks " : "Rank ", c10::Join(", ", missing), " failed to pass monitoredBarrier in ",
                   timeout.count(), " ms"));
  }
  store.set(passed, "");
}

}  // namespace hetccl::pytorch
