#include "host_work.hpp"

namespace hetccl::pytorch {
namespace {

class QueueTicket : public Ticket {
public:
  explicit QueueTicket(std::shared_ptr<Communicator> communicator)
      : communicator_(std::move(communicator)), queue_(communicator_->borrowQueue()) {}
  ~QueueTicket() override { communicator_->returnQueue(queue_); }

  void issue(std::span<const Call> calls) { communicator_->issue(calls, queue_); }
  bool isDone() override { return communicator_->isIdle(queue_); }
  void await() override { communicator_->isHost() ? communicator_->synchronize(queue_) : Ticket::await(); }

private:
  std::shared_ptr<Communicator> communicator_;
  hetcclStream_t queue_;
};

/// How many Futures' callbacks led to what this thread is doing.
thread_local int callbackDepth = 0;

}  // namespace

std::unique_ptr<Ticket> issueOnQueue(std::shared_ptr<Communicator> communicator, std::span<const Call> calls) {
  auto ticket = std::make_unique<QueueTicket>(std::move(communicator));
  ticket->issue(calls);
  return ticket;
}

c10::intrusive_ptr<HostWork> PendingWorks::add(Operation operation, std::unique_ptr<Ticket> ticket) {
  reap();
  const bool ended = ticket == nullptr;
  auto work = c10::make_intrusive<HostWork>(std::move(operation), std::move(ticket), shared_from_this());
  {
    const std::lock_guard lock(mutex_);
    work->entry_ = works_.insert(works_.end(), work);
  }
  if (ended) work->settle();
  return work;
}

std::vector<c10::intrusive_ptr<HostWork>> PendingWorks::snapshot() {
  const std::lock_guard lock(mutex_);
  return {works_.begin(), works_.end()};
}

bool PendingWorks::isEmpty() {
  const std::lock_guard lock(mutex_);
  return works_.empty();
}

void PendingWorks::reap() {
  for (int polled = 0; polled < 2; ++polled) {
    std::unique_lock lock(mutex_);
    if (works_.empty()) return;
    const auto oldest = works_.front();
    works_.splice(works_.end(), works_, works_.begin());
    lock.unlock();
    oldest->isCompleted();
  }
}

void PendingWorks::remove(List::iterator entry) {
  const std::lock_guard lock(mutex_);
  works_.erase(entry);  // Never the last reference: the caller has one.
}

void PendingWorks::completeLater(Lane lane, std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  completers_[{lane, callbackDepth}].run([task = std::move(task), depth = callbackDepth + 1] {
    callbackDepth = depth;
    task();
  });
}

void PendingWorks::drainCallbacks() {
  std::unique_lock lock(mutex_);
  auto completers = completers_;
  lock.unlock();
  for (auto& [key, completer] : completers) completer.drain();
}

template <class HasEnded>
bool HostWork::concludeIf(HasEnded&& hasEnded) {
  if (c10d::Work::isCompleted()) return true;
  std::exception_ptr error;
  try {
    if (ticket_ && !hasEnded()) return false;
  } catch (...) {
    error = std::current_exception();
  }
  std::call_once(concluded_, [&] { conclude(error); });
  return true;
}

void HostWork::conclude(std::exception_ptr error) {
  try {
    if (!error && operation().hasSteps()) {
      operation().runSteps();
      // The waiter may be on another stream than the thread that happens to conclude.
      const c10::Device place = operation().place();
      if (!place.is_cpu()) c10::impl::VirtualGuardImpl(place.type()).getStream(place).synchronize();
    }
  } catch (...) {
    error = std::current_exception();
  }
  finish(std::move(error));
  pending_->remove(entry_);
}

bool HostWork::isCompleted() {
  return concludeIf([&] { return ticket_->isDone(); });
}

void HostWork::settle() {
  const milliseconds limit = operation().request().timeout;
  if (limit > milliseconds::zero() && !pollFor(limit)) pending_->communicator_->fail(lateBy(limit));
  concludeIf([&] {
    ticket_->await();
    return true;
  });
}

bool HostWork::wait(milliseconds timeout) {
  // Running out of patience leaves the operation pending, as on Gloo, so that the caller may wait again.
  if (timeout != kNoTimeout && !pollFor(timeout)) raise(lateBy(timeout));
  settle();
  completeFuture();
  if (auto error = exception()) std::rethrow_exception(std::move(error));
  return true;
}

c10::intrusive_ptr<c10::ivalue::Future> HostWork::getFuture() {
  {
    const std::lock_guard lock(mutex_);
    if (future_) return future_;
    future_ = makeFuture();
  }
  if (isCompleted()) {
    completeFuture();
  } else {
    pending_->completeLater(operation().request().lane(), [self = c10::intrusive_ptr<HostWork>::reclaim_copy(this)] {
      self->settle();
      self->completeFuture();
    });
  }
  return future_;
}

void HostWork::completeFuture() {
  std::unique_lock lock(mutex_);
  if (!future_) return;
  const bool mine = !std::exchange(futureClaimed_, true);
  lock.unlock();
  if (!mine) return future_->wait();
  if (auto error = exception()) return future_->setError(std::move(error));
  future_->markCompleted(operation().results());
}

int HostWork::sourceRank() const {
  const auto sender = ticket_ ? ticket_->sender() : std::nullopt;
  return sender ? *sender : OperationWork::sourceRank();
}

}  // namespace hetccl::pytorch
