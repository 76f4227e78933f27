#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/backoff.hpp"
#include "control/handshake.hpp"

namespace hetccl::control {

inline constexpr Clock::time_point never = Clock::time_point::max();

inline Clock::time_point after(Seconds time) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(time);
}

class Connection;
class Switchboard;

/// Why a connection ended.
struct Loss {
  enum class Kind { refused, closed, otherKey, garbled, unreachable, silent };
  Kind kind;
  std::string text;

  /// The other end is not there any more, as opposed to not answering.
  bool conclusive() const { return kind < Kind::unreachable; }
};

/// Whoever a connection reports to, on the switchboard's thread. A connection is destroyed after `lost`, and its party
/// must forget one that it drops or releases.
class Party {
public:
  Party() = default;
  Party(const Party&) = delete;
  Party& operator=(const Party&) = delete;

  virtual void opened(Connection& connection) = 0;
  /// Throwing ends the connection as garbled.
  virtual void received(Connection& connection, Message kind, std::string_view payload) = 0;
  virtual void lost(Connection& connection, const Loss& loss) = 0;

protected:
  ~Party() = default;
};

/// Finds the party for a client that has proved itself. Null drops the client.
using Router = std::function<Party*(const Greeting&)>;

/// A socket that first shakes hands and then carries frames: a kind, a length and a payload. It never blocks.
class Connection {
public:
  struct Destination {
    Address address;
    std::string fromIp;
  };

  Connection(Switchboard& board, uint64_t id, Destination to, Handshake handshake, Party& party);
  Connection(Switchboard& board, uint64_t id, Descriptor accepted, Handshake handshake, Router router);

  const Greeting& greeting() const { return handshake_.greeting(); }
  bool dialled() const { return destination_.has_value(); }
  /// Only if it was dialled.
  const Address& destination() const { return destination_->address; }
  Rank peer() const { return dialled() ? greeting().to : greeting().from; }
  bool isOpen() const { return open_; }
  /// Whether its party has been given a message.
  bool hasSpoken() const { return spoken_; }
  const Descriptor& socket() const { return socket_; }

  /// Only once it is open.
  void send(Message kind, std::string_view payload = {});
  /// Closes it. Its party hears no more of it.
  void drop();
  /// The same, but returns the socket. In `opened`, nothing past the handshake has been read from it.
  Descriptor release();

private:
  friend class Switchboard;

  void dial();
  void redialIfDue(Clock::time_point now);
  void begin();
  void write(std::string_view bytes);
  void flush();
  void read();
  void shakeHands();
  void deliverFrames();
  void socketFailed(int cause);
  void lose(Loss::Kind kind, std::string text);

  Switchboard& board_;
  uint64_t id_;
  std::optional<Destination> destination_;
  Handshake handshake_;
  Router router_;
  Party* party_ = nullptr;
  Descriptor socket_;
  std::string input_;
  std::string output_;
  size_t written_ = 0;  ///< Of output_.
  bool awaitsRoom_ = false;
  bool open_ = false;
  bool spoken_ = false;
  bool ended_ = false;
  std::optional<Loss> loss_;
  Clock::time_point redialAt_ = never;  ///< Unless the server has spoken by then.
  Seconds patience_{2};
  int resets_ = 0;
  int quietTicks_ = 0;
};

}  // namespace hetccl::control
