#include "control/switchboard.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>

namespace hetccl::control {

using namespace std::chrono_literals;

/// Silence is counted in ticks, not by the clock, so a process that was itself stopped does not blame its peers.
constexpr int ticksPerLimit = 8;

/// Past the first number of strangers, those go that have had a second to prove themselves. Past the second, any.
constexpr size_t manyStrangers = 256;
constexpr size_t maxStrangers = 4096;

Switchboard::Switchboard(Seconds heartbeatLimit)
    : heartbeatLimit_(heartbeatLimit),
      poller_(Descriptor::uninherited([] { return ::epoll_create1(EPOLL_CLOEXEC); })),
      waker_(Descriptor::uninherited([] { return ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); })),
      nextTick_(after(heartbeatLimit / ticksPerLimit)) {
  if (!poller_ || !waker_) throw systemError("making an event loop");
  watch(waker_, wakeId);
}

void Switchboard::listen(Descriptor listener, std::string key, Router router) {
  watch(listener, ++lastId_);
  listeners_[lastId_] = {std::move(listener), std::move(key), std::move(router)};
}

void Switchboard::stopListening() {
  for (const auto& [id, listener] : listeners_) unwatch(listener.socket);
  listeners_.clear();
  while (dropOldestStranger(0s)) continue;
}

Connection& Switchboard::dial(const Connection::Destination& to, std::string key, const Greeting& greeting,
                              Party& party) {
  const uint64_t id = ++lastId_;
  return connections_.try_emplace(id, *this, id, to, Handshake(std::move(key), greeting), party).first->second;
}

void Switchboard::serve(std::unique_lock<std::mutex>& lock, Clock::time_point limit) {
  if (!reminders_.empty()) limit = std::min(limit, reminders_.begin()->first);
  const auto sleep = std::chrono::ceil<std::chrono::milliseconds>(std::min(limit, nextTick_) - Clock::now());
  std::array<epoll_event, 64> events{};
  lock.unlock();
  const int count = ::epoll_wait(poller_.get(), events.data(), events.size(),
                                 static_cast<int>(std::clamp<std::chrono::milliseconds>(sleep, 0ms, 1h).count()));
  lock.lock();
  for (int i = 0; i < count; ++i) handle(events[i].data.u64, events[i].events);
  redialWhereDue();
  if (Clock::now() >= nextTick_) tick();
  buryRetired();
}

void Switchboard::wake() { ::eventfd_write(waker_.get(), 1); }

void Switchboard::watch(const Descriptor& socket, uint64_t id) {
  epoll_event event{EPOLLIN, {.u64 = id}};
  if (::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, socket.get(), &event) != 0) throw systemError("watching a socket");
}

void Switchboard::watchRoom(const Descriptor& socket, uint64_t id, bool wanted) {
  epoll_event event{wanted ? EPOLLIN | EPOLLOUT : EPOLLIN, {.u64 = id}};
  ::epoll_ctl(poller_.get(), EPOLL_CTL_MOD, socket.get(), &event);
}

void Switchboard::unwatch(const Descriptor& socket) {
  ::epoll_ctl(poller_.get(), EPOLL_CTL_DEL, socket.get(), nullptr);
}

void Switchboard::retire(uint64_t id) {
  if (retired_.empty()) wake();
  retired_.push_back(id);
}

void Switchboard::remind(uint64_t id, Clock::time_point when) {
  if (const auto added = reminders_.emplace(when, id); added == reminders_.begin()) wake();
}

void Switchboard::redialWhereDue() {
  for (const auto now = Clock::now(); !reminders_.empty() && reminders_.begin()->first <= now;) {
    const auto found = connections_.find(reminders_.extract(reminders_.begin()).mapped());
    if (found != connections_.end()) found->second.redialIfDue(now);
  }
}

void Switchboard::handle(uint64_t id, uint32_t events) {
  if (id == wakeId) {
    eventfd_t wakes = 0;
    ::eventfd_read(waker_.get(), &wakes);
    return;
  }
  if (const auto listener = listeners_.find(id); listener != listeners_.end()) return accept(listener->second);
  const auto found = connections_.find(id);
  if (found == connections_.end() || found->second.ended_) return;
  Connection& connection = found->second;
  try {
    if (events & EPOLLOUT) connection.flush();
    if (events & ~EPOLLOUT) connection.read();
  } catch (const std::exception& error) {
    connection.lose(Loss::Kind::garbled, error.what());
  }
}

void Switchboard::accept(const Listener& listener) {
  while (!strangers_.empty() && !findStranger(strangers_.front().first)) strangers_.pop_front();
  while (strangers_.size() > manyStrangers && dropOldestStranger(strangers_.size() > maxStrangers ? 0s : 1s)) continue;
  try {
    Descriptor client = acceptClient(listener.socket);
    if (!client) return;
    const uint64_t id = ++lastId_;
    connections_.try_emplace(id, *this, id, std::move(client), Handshake(listener.key), listener.router);
    strangers_.emplace_back(id, Clock::now());
  } catch (const Error&) {
    if (dropOldestStranger(0s)) return;
    stopListening();  // The client is still waiting, and would wake us for ever.
    throw;
  }
}

Connection* Switchboard::findStranger(uint64_t id) {
  const auto found = connections_.find(id);
  return found == connections_.end() || found->second.open_ || found->second.ended_ ? nullptr : &found->second;
}

bool Switchboard::dropOldestStranger(Clock::duration minimumAge) {
  if (strangers_.empty() || Clock::now() - strangers_.front().second < minimumAge) return false;
  if (Connection* stranger = findStranger(strangers_.front().first)) stranger->drop();
  strangers_.pop_front();
  return true;
}

void Switchboard::tick() {
  nextTick_ = after(heartbeatLimit_ / ticksPerLimit);
  for (auto& [id, connection] : connections_) {
    if (++connection.quietTicks_ > ticksPerLimit) {
      connection.lose(Loss::Kind::silent,
                      fmt::format("it has been silent for {} s (HETCCL_HEARTBEAT), so it is frozen or cut off",
                                  heartbeatLimit_.count()));
    } else if (connection.open_ && connection.quietTicks_ > 1) {
      connection.send(Message::ping);
    }
  }
}

void Switchboard::buryRetired() {
  while (!retired_.empty()) {
    for (const uint64_t id : std::exchange(retired_, {})) {
      auto node = connections_.extract(id);
      if (Connection& connection = node.mapped(); connection.party_) {
        connection.party_->lost(connection, *connection.loss_);
      }
    }
  }
}

}  // namespace hetccl::control
