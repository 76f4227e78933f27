#include "runtime/proxy.hpp"

#include "base/thread.hpp"
#include "topology/cores.hpp"

namespace hetccl {

namespace {

using namespace std::chrono_literals;

/// For a device rank's caller, its proxy and its vendor's threads.
constexpr size_t roomyCores = 4;

}  // namespace

Proxy::Proxy(Engine& engine, bool sharesCores)
    : engine_(engine), sharesCores_(sharesCores), cramped_(!sharesCores && allowedCores().size() < roomyCores) {}

Proxy::~Proxy() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Proxy::submit(Operation& operation) {
  if (!thread_.joinable()) thread_ = startThread("hetccl-proxy", [this] { serve(); });
  std::unique_lock lock(mutex_);
  inbox_.push_back(&operation);
  ++held_;
  ++submitted_;
  mail_ = true;
  if (!asleep_) return;
  lock.unlock();
  wake_.notify_one();
}

void Proxy::collect(std::vector<Operation*>& operations) {
  const std::lock_guard lock(mutex_);
  operations.insert(operations.end(), outbox_.begin(), outbox_.end());
  outbox_.clear();
}

bool Proxy::help() {
  const std::unique_lock turn(turn_, std::try_to_lock);
  return turn && takeTurn();
}

bool Proxy::quietNow() {
  if (quiet()) return true;
  const std::lock_guard turn(turn_);
  takeTurn();
  return quiet();
}

bool Proxy::takeTurn() {
  constexpr unsigned pollsPerWatch = 1 << 14;  // So that a busy lane does not hide a stuck one.
  if (mail_.load(std::memory_order_relaxed)) {
    const std::lock_guard lock(mutex_);
    for (Operation* operation : inbox_) engine_.add(*operation);
    inbox_.clear();
    quiet_ = engine_.idle(false);
    mail_ = false;
    driving_ = true;
  }
  if (!driving_) return false;
  if (++polls_ % pollsPerWatch == 0) engine_.watch();
  if (!engine_.poll(ended_)) return false;
  quiet_ = engine_.idle(false);
  driving_ = !engine_.idle();
  if (!ended_.empty()) handBack();
  return true;
}

void Proxy::handBack() {
  const std::lock_guard lock(mutex_);
  held_ -= ended_.size();
  for (Operation* operation : ended_) {
    operation->gateCount > 0 ? outbox_.push_back(operation)
                             : operation->finished.store(true, std::memory_order_release);
  }
  ended_.clear();
}

void Proxy::await(const std::function<bool()>& done) {
  // A thread that asks a vendor's runtime whether it is done may block there, so the proxy must not count on it.
  const int helping = sharesCores_ ? 1 : 0;
  helpers_ += helping;
  const ScopeExit leave([&] { helpers_ -= helping; });
  for (Backoff backoff = this->backoff(); !done();) {
    if ((sharesCores_ || cramped_) && help()) {
      backoff.reset();
    } else if (sharesCores_) {
      backoff.pause([&](Clock::duration limit) { nap(limit, backoff.waited()); });
    } else {
      backoff.pause();
    }
  }
}

void Proxy::serve() {
  Backoff backoff = this->backoff();
  uint64_t seen = 0;
  auto lastBusy = Clock::now();
  for (bool stopping = false; !stopping;) {
    const auto rest = [&](Clock::duration limit) {
      const auto now = Clock::now();
      if (!idle() || std::exchange(seen, submitted_) != seen) lastBusy = now;
      idle() || helpers_ > 0 ? waitForMail(now - lastBusy) : nap(limit, backoff.waited());
      const std::lock_guard lock(mutex_);
      stopping = stopping_;
    };
    if (sharesCores_ && (idle() || helpers_ > 0)) {
      rest({});
    } else if (help()) {
      backoff.reset();
    } else {
      backoff.pause(rest);
    }
  }
}

void Proxy::waitForMail(Clock::duration idleFor) {
  std::unique_lock lock(mutex_);
  // On a host rank in full swing we look in by the clock. Waking us would cost more than a small operation, which its
  // caller mostly waits for, and so runs, at once.
  if (sharesCores_ && idleFor < 20ms) {
    wake_.wait_for(lock, 250us, [&] { return stopping_; });
    return;
  }
  asleep_ = true;
  wake_.wait(lock, [&] { return stopping_ || !idle(); });
  asleep_ = false;
}

void Proxy::nap(Clock::duration limit, Clock::duration waited) {
  // Neither a device's doorbell nor new mail ends a nap, so naps stay short while a job is in full swing.
  limit = std::min<Clock::duration>(limit, waited < 1s ? 50us : 1ms);
  std::unique_lock turn(turn_, std::try_to_lock);
  if (turn && driving_) {
    engine_.watch();
    return engine_.sleep(limit);
  }
  turn = {};
  std::this_thread::sleep_for(limit);
}

}  // namespace hetccl
