#include "control/station.hpp"

namespace hetccl::control {

std::string Station::nameOf(Rank other) const {
  const auto known = contacts.find(other);
  return (known == contacts.end() ? Contact{other} : known->second).name();
}

Connection& Station::dial(Purpose purpose, Rank peer, uint64_t tag, Party& party) {
  return board.dial({contacts.at(peer).address}, key, {purpose, rank, peer, tag}, party);
}

void Station::fail(const Error& error) {
  if (!failure.happened()) {
    const Error told = witness ? witness->failing(error) : error;
    log(LogLevel::error, "rank {}: {}", rank, told.what());
    const auto lock = holdOffForks();  // A child sets its copy of the failure.
    failure.set(told);
  }
  board.wake();
}

bool Station::await(std::unique_lock<std::mutex>& lock, Clock::time_point deadline, const std::function<bool()>& done) {
  while (!done()) {
    failure.throwIfHappened();
    if (Clock::now() >= deadline) return false;
    // The failure's other users set it without telling us.
    changed.wait_until(lock, std::min(deadline, after(Seconds(0.25))));
  }
  return true;
}

void Station::timedOut(Rank peer) {
  fail(Error(hetcclRemoteError, "{} kept {} waiting for {} s (HETCCL_TIMEOUT)", nameOf(peer), nameOf(rank),
             timeout.count()));
  throw Error(failure.error());
}

}  // namespace hetccl::control
