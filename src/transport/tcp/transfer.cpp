#include "transport/tcp/transfer.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

#include "base/backoff.hpp"
#include "base/thread.hpp"
#include "base/types.hpp"

namespace hetccl::net {

using namespace std::chrono_literals;

void Transfer::aim(int fd) {
  fd_ = fd;
  first_ = end_ = left_ = moved_ = 0;
}

void Transfer::add(std::span<std::byte> part) {
  if (!part.empty()) parts_[end_++] = {part.data(), part.size()};
  left_ += part.size();
}

/// The kernel takes longer to read a list of parts than we take to join short ones.
ssize_t Transfer::send() {
  constexpr int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
  std::array<char, 4 * KiB + 256> joined;
  const msghdr message{.msg_iov = &parts_[first_], .msg_iovlen = end_ - first_};
  if (left_ > joined.size()) return ::sendmsg(fd_, &message, flags);
  char* end = joined.data();
  for (const iovec& part : std::span(message.msg_iov, message.msg_iovlen)) {
    end = std::copy_n(static_cast<const char*>(part.iov_base), part.iov_len, end);
  }
  return ::send(fd_, joined.data(), left_, flags);
}

ssize_t Transfer::receive() {
  msghdr message{.msg_iov = &parts_[first_], .msg_iovlen = end_ - first_};
  if (message.msg_iovlen > 1) return ::recvmsg(fd_, &message, MSG_DONTWAIT);
  return ::recv(fd_, parts_[first_].iov_base, left_, MSG_DONTWAIT);
}

void Transfer::attempt() {
  const ssize_t result = direction_ == Direction::out ? send() : receive();
  if (result <= 0) {
    error_ = result == 0 ? 0 : errno;
    outcome_ = error_ == EAGAIN || error_ == EINTR ? Outcome::partial : Outcome::ended;
    return;
  }
  auto count = static_cast<size_t>(result);
  moved_ += count;
  left_ -= count;
  outcome_ = left_ == 0 ? Outcome::whole : Outcome::partial;
  if (left_ == 0) return;
  while (count >= parts_[first_].iov_len) count -= parts_[first_++].iov_len;
  iovec& part = parts_[first_];
  part = {static_cast<std::byte*>(part.iov_base) + count, part.iov_len - count};
}

void Movers::hire(size_t count) {
  while (threads_.size() < count) {
    threads_.push_back(startThread("hetccl-tcp", [this] {
      while (Transfer* transfer = await()) {
        move(*transfer);
        transfer->lent_.store(false, std::memory_order_release);
      }
    }));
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
