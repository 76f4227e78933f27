#pragma once

#include <list>
#include <map>

#include "work.hpp"
#include "worker.hpp"

namespace hetccl::pytorch {

/// How the host learns that an operation's calls have ended. Both functions throw if they failed.
class Ticket {
public:
  virtual ~Ticket() = default;
  virtual bool isDone() = 0;
  virtual void await() {
    for (Backoff backoff; !isDone();) backoff.pause();
  }
  /// The sender that a receive from any rank was matched with.
  virtual std::optional<int> sender() { return std::nullopt; }
};

/// Issues the calls on a queue of their own.
std::unique_ptr<Ticket> issueOnQueue(std::shared_ptr<Communicator> communicator, std::span<const Call> calls);

class HostWork;

/// A group's unfinished HostWorks. It keeps their tensors alive even if the caller drops the Work.
class PendingWorks : public std::enable_shared_from_this<PendingWorks> {
public:
  explicit PendingWorks(std::shared_ptr<Communicator> communicator) : communicator_(std::move(communicator)) {}

  /// A null ticket stands for calls that have ended.
  c10::intrusive_ptr<HostWork> add(Operation operation, std::unique_ptr<Ticket> ticket);
  std::vector<c10::intrusive_ptr<HostWork>> snapshot();
  bool isEmpty();
  /// Waits for the callbacks of Futures.
  void drainCallbacks();

private:
  friend HostWork;
  using List = std::list<c10::intrusive_ptr<HostWork>>;

  /// Polls a few works in turn, so that those which nobody waits for are let go.
  void reap();
  void remove(List::iterator entry);
  void completeLater(Lane lane, std::function<void()> task);

  std::shared_ptr<Communicator> communicator_;
  std::mutex mutex_;
  List works_;
  /// By lane and by depth of nesting, since a callback may wait for the Future of a collective that it has issued.
  std::map<std::pair<Lane, int>, Worker> completers_;
};

/// A Work whose wait() blocks the caller, and raises if the operation failed.
class HostWork : public OperationWork {
public:
  HostWork(Operation operation, std::unique_ptr<Ticket> ticket, std::shared_ptr<PendingWorks> pending)
      : OperationWork(std::move(operation)), ticket_(std::move(ticket)), pending_(std::move(pending)) {}

  bool isCompleted() override;
  bool wait(milliseconds timeout) override;
  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override;
  int sourceRank() const override;

  /// Waits, and keeps any error for wait().
  void settle();

private:
  friend PendingWorks;

  /// `hasEnded` may throw the operation's error.
  template <class HasEnded>
  bool concludeIf(HasEnded&& hasEnded);
  void conclude(std::exception_ptr error);
  void completeFuture();

  std::unique_ptr<Ticket> ticket_;
  std::shared_ptr<PendingWorks> pending_;
  PendingWorks::List::iterator entry_;
  std::once_flag concluded_;
  c10::intrusive_ptr<c10::ivalue::Future> future_;  ///< Under mutex_.
  bool futureClaimed_ = false;                      ///< Under mutex_: some thread completes future_.
};

}  // namespace hetccl::pytorch
