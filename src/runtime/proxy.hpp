#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "base/scope_exit.hpp"
#include "runtime/engine.hpp"

namespace hetccl {

/// The thread that drives the engine while operations are on streams. It moves flags and packets, and never calls a
/// vendor's runtime. It starts with the first such operation, and sleeps while there is none.
class Proxy {
public:
  /// On a host rank (`sharesCores`) the application needs the cores. There, a thread that waits for an operation drives
  /// the engine itself, and the proxy stands in only when nobody waits.
  Proxy(Engine& engine, bool sharesCores);
  ~Proxy();

  void submit(Operation& operation);

  /// If so, the caller may drive the engine until its next submit.
  bool idle() const { return held_.load(std::memory_order_acquire) == 0; }
  /// Whether every operation has ended, or waits for a graph's replay.
  bool quiet() const { return idle() || (!mail_ && quiet_); }
  /// The same after a fresh look, since a stream can pass an operation's last gate before the engine has seen it.
  bool quietNow();

  /// Returns when `done` does.
  void await(const std::function<bool()>& done);
  /// One turn at the engine, unless another thread is having one. Says whether anything moved.
  bool help();

  /// Moves the operations on streams that have ended into `operations`.
  void collect(std::vector<Operation*>& operations);

private:
  Backoff backoff() const { return cramped_ ? Backoff(0) : engine_.backoff(); }
  bool takeTurn();
  void serve();
  void waitForMail(Clock::duration idleFor);
  void handBack();
  void nap(Clock::duration limit, Clock::duration waited);

  Engine& engine_;
  bool sharesCores_;
  bool cramped_;  ///< A device rank's threads take turns on their cores, so none spins, and one that waits helps.

  std::mutex turn_;  ///< Guards the engine, while `driving_`, and these three.
  bool driving_ = false;
  unsigned polls_ = 0;
  std::vector<Operation*> ended_;

  std::mutex mutex_;  ///< Guards these four.
  std::vector<Operation*> inbox_;
  std::vector<Operation*> outbox_;
  bool asleep_ = false;
  bool stopping_ = false;
  std::condition_variable wake_;

  std::atomic<bool> mail_ = false;  ///< The inbox is not empty. The mutex does the ordering.
  std::atomic<bool> quiet_ = true;  ///< Set false before mail_ is, so that quiet() never misses an operation.
  std::atomic<size_t> held_ = 0;    ///< Operations not yet handed back. Its fall to 0 publishes the engine's state.
  std::atomic<int> helpers_ = 0;    ///< Only a hint, like the next.
  std::atomic<uint64_t> submitted_ = 0;
  std::thread thread_;
};

}  // namespace hetccl
