#pragma once

#include <unistd.h>

#include <memory>

#include "diagnosis/recorder.hpp"

namespace hetccl {

/// What this process knows: the recorders of all its communicators, and what other processes have lately told it. An
/// answer passes on all of that, so news crosses communicators that the asker is no part of, and a long chain of waits
/// is known after a few rounds. From any thread.
class Board {
public:
  static Board& ofThisProcess();

  void enlist(const std::shared_ptr<const Recorder>& recorder);

  Snapshots known();
  /// For a rank that asks. It also stirs.
  std::string answer();
  /// Throws if the answer is malformed.
  void hear(std::string_view answer);

  /// For a moment from now, this process's stalled calls ask about the ranks that they wait for.
  void stir();
  bool stirred() const { return Recorder::now() < stirredUntil_.load(std::memory_order_relaxed); }

private:
  std::mutex mutex_;  ///< Guards the next two.
  std::vector<std::weak_ptr<const Recorder>> recorders_;
  Snapshots heard_;
  std::atomic<double> stirredUntil_ = 0;  ///< It orders nothing.
};

}  // namespace hetccl
