#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "runtime/submission.hpp"

namespace hetccl {

/// The calls that a thread has made since its outermost hetcclGroupStart.
class Group {
public:
  static Group& ofThisThread();

  /// Cheaper than finding this thread's group.
  static bool openOnThisThread() { return openGroups.load(std::memory_order_relaxed) > 0 && ofThisThread().open(); }

  bool open() const { return depth_ > 0; }
  void start() {
    if (depth_++ == 0) ++openGroups;
  }
  void end();

  /// Outside a group, these act at once.
  void add(Request&& request);
  void addCreation(std::function<void()> creation);

  /// A call inside the group was refused, so its end will do nothing but return that error.
  void spoil(const Error& error) {
    if (open() && !error_) error_ = error;
  }

private:
  void flush();
  bool attemptTransfers();
  void exchangeCounts();

  static inline std::atomic<int> openGroups = 0;  ///< Over all threads. Each relies only on seeing its own.
  int depth_ = 0;
  std::vector<Request> requests_;
  std::vector<std::function<void()>> creations_;
  std::vector<Communicator*> issuedOn_;
  std::optional<Error> error_;
  Submission submission_;
};

}  // namespace hetccl
