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

  /// Null unless this thread's is open. Cheaper than finding that.
  static Group* openOnThisThread() { return openGroups.load(std::memory_order_relaxed) > 0 ? opened : nullptr; }

  bool open() const { return depth_ > 0; }
  void start() {
    if (depth_++ > 0) return;
    ++openGroups;
    opened = this;
  }
  void end();

  /// Outside a group, these act at once.
  void add(Request&& request);
  void addCreation(std::function<void()> creation);

  /// Small blocking transfers mostly end sooner than they could be submitted. Says whether the call is such a one.
  bool addIfBrief(const Repetition& call) {
    if (call.kind == Request::Kind::collective || !requests_.empty() || !call.communicator->brief(call)) return false;
    transfers_.push_back(call);
    return true;
  }

  /// A call inside the group was refused, so its end will do nothing but return that error.
  void spoil(const Error& error) {
    if (open() && !error_) error_ = error;
  }

private:
  void flush();
  void attemptTransfers();
  void requestTransfers();
  void exchangeCounts();

  static inline std::atomic<int> openGroups = 0;  ///< Over all threads. Each relies only on seeing its own.
  static inline thread_local Group* opened = nullptr;
  int depth_ = 0;
  std::vector<Repetition> transfers_;  ///< While there are no requests.
  std::vector<Request> requests_;
  std::vector<std::function<void()>> creations_;
  std::vector<Communicator*> issuedOn_;
  std::optional<Error> error_;
  Submission submission_;
};

}  // namespace hetccl
