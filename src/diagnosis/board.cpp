#include "diagnosis/board.hpp"

#include <cmath>

#include "base/descriptor.hpp"
#include "base/wire.hpp"

namespace hetccl {
namespace {

constexpr double hearsayLapse = 3;  // Seconds.
constexpr double stirLapse = 0.5;

}  // namespace

Board& Board::ofThisProcess() {
  struct Owned {
    const Owned* parents;  ///< That of the process that forked this one, kept so that it is no leak.
    pid_t process = ::getpid();
    Board board;
  };
  static Owned* owned = nullptr;
  const auto lock = holdOffForks();
  if (owned == nullptr || owned->process != ::getpid()) owned = new Owned{owned};
  return owned->board;
}

void Board::enlist(const std::shared_ptr<const Recorder>& recorder) {
  const std::lock_guard lock(mutex_);
  std::erase_if(recorders_, [](const auto& each) { return each.expired(); });
  recorders_.push_back(recorder);
}

Snapshots Board::known() {
  const std::lock_guard lock(mutex_);
  std::erase_if(heard_, [now = Recorder::now()](const auto& each) { return now - each.second.time > hearsayLapse; });
  Snapshots all = heard_;
  for (const auto& each : recorders_) {
    if (const auto recorder = each.lock()) all.add(recorder->snapshot(false));
  }
  return all;
}

/// Machines share no clock, so on the wire a snapshot's time is its age.
std::string Board::answer() {
  stir();
  std::vector<Snapshot> all;
  for (auto& [key, snapshot] : known()) all.emplace_back(std::move(snapshot));
  const double now = Recorder::now();
  for (Snapshot& snapshot : all) snapshot.time = now - snapshot.time;
  return wire::encode(all);
}

void Board::hear(std::string_view answer) {
  auto all = wire::decode<std::vector<Snapshot>>(answer);
  const double now = Recorder::now();
  const std::lock_guard lock(mutex_);
  for (Snapshot& snapshot : all) {
    if (std::isnan(snapshot.time) || snapshot.time < 0) continue;
    snapshot.time = now - snapshot.time;
    heard_.add(std::move(snapshot));
  }
}

void Board::stir() { stirredUntil_.store(Recorder::now() + stirLapse, std::memory_order_relaxed); }

}  // namespace hetccl
