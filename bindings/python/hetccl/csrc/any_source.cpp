#include "any_source.hpp"

#include <c10/util/Logging.h>

namespace hetccl::pytorch {
namespace {

/// A receiver adds this to its senders' counts, so one request both tells a count and learns whether anybody reads it.
constexpr int64_t listenerMark = int64_t{1} << 48;

std::string countKey(int from, int to) { return c10::str("sends/", from, "/", to); }

/// A store logs a long warning before it throws, and it is normal for its host to leave before we have told it all.
class MutedWarnings {
public:
  MutedWarnings() {
    const std::lock_guard lock(mutex_);
    if (holders_++ == 0) level_ = std::exchange(FLAGS_caffe2_log_level, std::max(FLAGS_caffe2_log_level, errorLevel));
  }
  ~MutedWarnings() {
    const std::lock_guard lock(mutex_);
    if (--holders_ == 0) FLAGS_caffe2_log_level = level_;
  }

private:
  static constexpr int errorLevel = 2;
  static inline std::mutex mutex_;
  static inline int holders_ = 0;
  static inline int level_ = 0;
};

class MatchTicket : public Ticket {
public:
  using Match = std::pair<int, WorkPtr>;

  explicit MatchTicket(std::shared_future<Match> match) : match_(std::move(match)) {}

  bool isDone() override {
    return isReady(match_) && match_.get().second->isCompleted() && match_.get().second->wait();
  }
  void await() override { match_.get().second->wait(); }
  std::optional<int> sender() override { return isReady(match_) ? std::optional(match_.get().first) : std::nullopt; }

private:
  std::shared_future<Match> match_;
};

}  // namespace

AnySource::AnySource(c10::intrusive_ptr<c10d::Store> store, std::shared_ptr<Communicator> communicator, int rank,
                     int size)
    : store_(std::move(store)), communicator_(std::move(communicator)), rank_(rank), peers_(size) {}

void AnySource::noteSend(int peer, bool announced) {
  const std::lock_guard lock(mutex_);
  ++peers_[peer].untold;
  if (!announced || closed_.stop_requested()) return;
  if (!announcer_.joinable()) announcer_ = std::jthread([this](const auto& stop) { announceUntilClosed(stop); });
  urgent_ |= peers_[peer].listens;
  if (!std::exchange(due_, true) || urgent_) changed_.notify_one();
}

void AnySource::noteReceive(int peer) {
  const std::lock_guard lock(mutex_);
  ++peers_[peer].received;
}

void AnySource::announceUntilClosed(const std::stop_token& stop) {
  constexpr std::chrono::seconds interval{1};
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return due_; })) {
    due_ = urgent_ = false;
    lock.unlock();
    announce();
    lock.lock();
    changed_.wait_for(lock, stop, interval, [&] { return urgent_; });
  }
}

void AnySource::announce() {
  for (int peer = 0; peer < std::ssize(peers_); ++peer) {
    std::unique_lock lock(mutex_);
    const int64_t untold = std::exchange(peers_[peer].untold, 0);
    if (untold == 0) continue;
    lock.unlock();
    try {
      const MutedWarnings muted;
      const bool listens = store_->add(countKey(rank_, peer), untold) >= listenerMark;
      lock.lock();
      peers_[peer].listens = listens;
    } catch (const std::exception&) {
      return;  // The store has ended with the rank that hosts it, so nobody can look there any more.
    }
  }
}

bool AnySource::claim(int peer) {
  const bool marked = std::exchange(peers_[peer].marked, true);
  const int64_t sent = store_->add(countKey(peer, rank_), marked ? 0 : listenerMark) % listenerMark;
  const std::lock_guard lock(mutex_);
  if (sent <= peers_[peer].received) return false;
  ++peers_[peer].received;
  return true;
}

int AnySource::findSender(milliseconds timeout) {
  const int size = std::ssize(peers_);
  const auto deadline = Clock::now() + timeout;
  for (Backoff backoff(0); Clock::now() < deadline; backoff.pause()) {
    if (closed_.stop_requested()) raise("the process group was closed before any rank had sent");
    communicator_->check();
    for (int step = 1; step <= size; ++step) {
      const int peer = (lastSender_ + step) % size;
      if (peer != rank_ && claim(peer)) return lastSender_ = peer;
    }
  }
  raise(c10::str("a receive from any rank hit its timeout of ", timeout.count(), " ms on rank ", rank_));
}

std::unique_ptr<Ticket> AnySource::match(std::function<WorkPtr(int)> receive, milliseconds timeout) {
  return std::make_unique<MatchTicket>(matcher_.run([this, receive = std::move(receive), timeout] {
    const int sender = findSender(timeout);
    return MatchTicket::Match(sender, receive(sender));
  }));
}

void AnySource::close() {
  std::unique_lock lock(mutex_);
  closed_.request_stop();
  std::jthread announcer = std::move(announcer_);
  lock.unlock();
  matcher_.drain();
}

}  // namespace hetccl::pytorch
