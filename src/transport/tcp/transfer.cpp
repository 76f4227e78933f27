#include "transport/tcp/transfer.hpp"

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include <cerrno>

#include "base/backoff.hpp"

namespace hetccl::net {

using namespace std::chrono_literals;

void Transfer::aim(int fd, std::span<std::byte> first, std::span<std::byte> second) {
  fd_ = fd;
  parts_ = {{{first.data(), first.size()}, {second.data(), second.size()}}};
  moved_ = 0;
}

void Transfer::attempt() {
  msghdr message{};
  message.msg_iov = parts_.data();
  message.msg_iovlen = parts_.size();
  const ssize_t result = direction_ == Direction::out ? ::sendmsg(fd_, &message, MSG_DONTWAIT | MSG_NOSIGNAL)
                         : parts_[1].iov_len == 0     ? ::recv(fd_, parts_[0].iov_base, left(), MSG_DONTWAIT)
                                                      : ::recvmsg(fd_, &message, MSG_DONTWAIT);
  if (result <= 0) {
    error_ = result == 0 ? 0 : errno;
    outcome_ = error_ == EAGAIN || error_ == EINTR ? Outcome::partial : Outcome::ended;
    return;
  }
  auto count = static_cast<size_t>(result);
  moved_ += count;
  for (iovec& part : parts_) {
    const size_t step = std::min(count, part.iov_len);
    part = {static_cast<std::byte*>(part.iov_base) + step, part.iov_len - step};
    count -= step;
  }
  outcome_ = left() == 0 ? Outcome::whole : Outcome::partial;
}

void Movers::hire(size_t count) {
  while (threads_.size() < count) {
    threads_.emplace_back([this] {
      ::pthread_setname_np(::pthread_self(), "hetccl-tcp");
      while (Transfer* transfer = await()) {
        move(*transfer);
        transfer->lent_.store(false, std::memory_order_release);
      }
    });
  }
}

void Movers::lend(Transfer& transfer) {
  transfer.lent_.store(true, std::memory_order_relaxed);
  {
    const std::lock_guard lock(mutex_);
    queue_.push(&transfer);
    queued_.store(queue_.size(), std::memory_order_relaxed);
  }
  wake_.notify_one();
}

Transfer* Movers::await() {
  // In a stream the next transfer comes sooner than a sleeping thread wakes.
  for (Backoff backoff; queued_.load(std::memory_order_relaxed) == 0 && backoff.waited() < 200us;) backoff.pause();
  std::unique_lock lock(mutex_);
  wake_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
  if (stopping_) return nullptr;
  Transfer* transfer = queue_.front();
  queue_.pop();
  queued_.store(queue_.size(), std::memory_order_relaxed);
  return transfer;
}

void Movers::move(Transfer& transfer) const {
  const timespec patience{0, 200'000};
  pollfd socket{transfer.fd_, static_cast<short>(transfer.direction_ == Transfer::Direction::in ? POLLIN : POLLOUT), 0};
  do {
    transfer.attempt();
  } while (transfer.outcome() == Transfer::Outcome::partial && queued_.load(std::memory_order_relaxed) == 0 &&
           ::ppoll(&socket, 1, &patience, nullptr) > 0);
}

void Movers::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

}  // namespace hetccl::net
