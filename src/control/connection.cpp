#include "control/connection.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/text.hpp"
#include "base/wire.hpp"
#include "control/switchboard.hpp"

namespace hetccl::control {

constexpr size_t frameHeaderBytes = sizeof(Message) + sizeof(uint32_t);

Connection::Connection(Switchboard& board, uint64_t id, Destination to, Handshake handshake, Party& party)
    : board_(board), id_(id), destination_(std::move(to)), handshake_(std::move(handshake)), party_(&party) {
  dial();
}

Connection::Connection(Switchboard& board, uint64_t id, Descriptor accepted, Handshake handshake, Router router)
    : board_(board),
      id_(id),
      handshake_(std::move(handshake)),
      router_(std::move(router)),
      socket_(std::move(accepted)) {
  begin();
}

/// A listener whose queue is full turns a unix client away. A TCP client it may forget, even after that has connected,
/// and since the server speaks first, no kernel would ever notice. So both try again.
void Connection::dial() {
  if (socket_) board_.unwatch(socket_);
  socket_ = {};
  socket_ = startConnecting(destination_->address, destination_->fromIp);
  if (!socket_ && errno != EAGAIN) return socketFailed(errno);
  redialAt_ = after(socket_ ? std::exchange(patience_, 2 * patience_) : Seconds(0.01));
  board_.remind(id_, redialAt_);
  if (socket_) begin();
}

void Connection::redialIfDue(Clock::time_point now) {
  if (!ended_ && now >= redialAt_) dial();
}

void Connection::begin() {
  input_.clear();
  awaitsRoom_ = false;
  board_.watch(socket_, id_);
  write(handshake_.start());
}

void Connection::send(Message kind, std::string_view payload) { write(wire::encode(kind, payload)); }

void Connection::write(std::string_view bytes) {
  if (ended_) return;
  output_ += bytes;
  flush();
}

void Connection::flush() {
  while (written_ < output_.size()) {
    const ssize_t sent = ::send(socket_.get(), output_.data() + written_, output_.size() - written_, MSG_NOSIGNAL);
    if (sent < 0 && errno == EAGAIN) break;
    // Reading will find the error, after the goodbye that may have come before it.
    written_ = sent < 0 ? output_.size() : written_ + sent;
  }
  if (written_ == output_.size()) {
    std::string().swap(output_);
    written_ = 0;
  }
  if (std::exchange(awaitsRoom_, !output_.empty()) != !output_.empty()) board_.watchRoom(socket_, id_, awaitsRoom_);
}

void Connection::read() {
  std::array<char, 32 * KiB> buffer;
  const size_t wanted = open_ ? buffer.size() : handshake_.expected() - input_.size();
  const ssize_t count = ::recv(socket_.get(), buffer.data(), wanted, 0);
  if (count < 0 && errno == EAGAIN) return;
  if (count <= 0) return socketFailed(count == 0 ? ECONNRESET : errno);
  redialAt_ = never;
  input_.append(buffer.data(), count);
  if (open_) return deliverFrames();
  if (input_.size() == handshake_.expected()) shakeHands();
}

void Connection::shakeHands() {
  const auto [outcome, reply] = handshake_.receive(std::exchange(input_, {}));
  const bool trusted = outcome == Handshake::Outcome::trusted;
  if (trusted && !dialled()) party_ = router_(greeting());
  if (trusted && !party_) return drop();
  write(reply);
  if (outcome == Handshake::Outcome::otherKey) return lose(Loss::Kind::otherKey, "it has another secret");
  if (outcome == Handshake::Outcome::otherProtocol) return lose(Loss::Kind::garbled, "it is not hetccl");
  if (!trusted) return;
  open_ = true;
  quietTicks_ = 0;
  party_->opened(*this);
}

void Connection::deliverFrames() {
  quietTicks_ = 0;
  std::string_view rest = input_;
  while (!ended_ && rest.size() >= frameHeaderBytes) {
    wire::Reader header(rest);
    const auto kind = header.next<Message>();
    const size_t length = header.next<uint32_t>();
    if (length > maxFrameBytes) throw Error(hetcclRemoteError, "it sent a frame of {} bytes", length);
    if (rest.size() < frameHeaderBytes + length) break;
    if (kind == Message::ping) {
      send(Message::pong);
    } else if (kind != Message::pong) {
      spoken_ = true;
      party_->received(*this, kind, rest.substr(frameHeaderBytes, length));
    }
    rest.remove_prefix(frameHeaderBytes + length);
  }
  if (rest.size() < input_.size()) std::string(rest).swap(input_);
}

void Connection::socketFailed(int cause) {
  constexpr int maxResets = 3;
  if (cause != ECONNRESET) {
    const auto kind = cause == ECONNREFUSED ? Loss::Kind::refused : Loss::Kind::unreachable;
    return lose(kind, lowerCase(std::generic_category().message(cause)));
  }
  // A server that is crowded by strangers drops those that have waited longest, and may have taken us for one.
  if (open_ || !dialled() || ++resets_ > maxResets) return lose(Loss::Kind::closed, "its connection closed");
  dial();
}

void Connection::lose(Loss::Kind kind, std::string text) {
  if (ended_) return;
  Party* const party = party_;
  drop();
  party_ = party;
  loss_ = Loss{kind, std::move(text)};
}

void Connection::drop() { release(); }

Descriptor Connection::release() {
  party_ = nullptr;
  if (std::exchange(ended_, true)) return {};
  if (socket_) board_.unwatch(socket_);
  board_.retire(id_);
  return std::move(socket_);
}

}  // namespace hetccl::control
