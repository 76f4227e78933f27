#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace hetccl {

using Clock = std::chrono::steady_clock;

/// How a thread waits for something that it can only poll: it spins, then yields, then sleeps. Nobody has to wake it,
/// which keeps fences and system calls off the sender's path, and a sleep adds at most a sixteenth to the wait.
class Backoff {
public:
  static constexpr int defaultSpins = 256;

  /// No spins is right where threads outnumber cores.
  explicit Backoff(int spins = defaultSpins) : spins_(spins) {}

  /// Call it after each poll that found nothing. Once it is time to sleep, it calls `sleep(duration)`.
  template <class Sleep>
  void pause(Sleep&& sleep) {
    using namespace std::chrono_literals;
    if (polls_ < spins_) {
      ++polls_;
      return relax();
    }
    const auto now = Clock::now();
    if (polls_ == spins_) {
      ++polls_;
      since_ = now;
    }
    const auto waited = now - since_;
    if (waited >= 1ms || !yield(now)) sleep(std::clamp<Clock::duration>(waited / 16, 1us, 5ms));
  }

  void pause() {
    pause([](Clock::duration duration) { std::this_thread::sleep_for(duration); });
  }

  /// Call it after each poll that found something.
  void reset() { polls_ = 0; }

  /// Since the spinning ended.
  Clock::duration waited() const { return polls_ > spins_ ? Clock::now() - since_ : Clock::duration::zero(); }

  /// One spin.
  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

private:
  /// A yield to a thread that computes loses a whole time slice, whereas a sleeper gets its core back at once. So as a
  /// run of such yields goes on, a thread declines to yield for longer and longer.
  static bool yield(Clock::time_point now) {
    using namespace std::chrono_literals;
    static thread_local int lostSlices = 0;
    static thread_local Clock::time_point declinesUntil;
    if (now < declinesUntil) return false;
    std::this_thread::yield();
    if (const auto back = Clock::now(); back - now > 1ms) {
      lostSlices = now - declinesUntil < 500us ? std::min(lostSlices + 1, 12) : 0;
      declinesUntil = back + (lostSlices < 4 ? 0us : 32us * (1 << lostSlices));
    }
    return true;
  }

  int spins_;
  int polls_ = 0;
  Clock::time_point since_;
};

}  // namespace hetccl
