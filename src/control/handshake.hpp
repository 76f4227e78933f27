#pragma once

#include <string>
#include <string_view>

#include "control/protocol.hpp"

namespace hetccl::control {

/// Shows each end that the other knows the key, without sending it. Every message has a fixed length:
///   server: a fixed text and a nonce
///   client: a nonce, its greeting, and its signature of both nonces and the greeting
///   server: its own signature of the same, or zeros if the client's was wrong
/// The server finishes first, so a client that has finished knows that the server has the connection.
class Handshake {
public:
  enum class Outcome { pending, trusted, otherKey, otherProtocol };
  struct Step {
    Outcome outcome;
    std::string reply;
  };

  /// The server's end.
  explicit Handshake(std::string key);
  /// The client's end.
  Handshake(std::string key, const Greeting& greeting);

  /// Starts, or starts again. Returns what to send first.
  std::string start();
  /// The length of the message that comes next.
  size_t expected() const;
  Step receive(std::string_view message);

  /// On the server's end, only once it is trusted.
  const Greeting& greeting() const { return greeting_; }

private:
  Step answerChallenge(std::string_view challenge);
  Step checkClient(std::string_view answer);

  std::string key_;
  bool client_;
  Greeting greeting_;
  std::string transcript_;  ///< What has been said so far, which both ends sign.
};

}  // namespace hetccl::control
