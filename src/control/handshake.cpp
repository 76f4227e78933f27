#include "control/handshake.hpp"

#include "control/secret.hpp"

namespace hetccl::control {

constexpr std::string_view banner = "hetccl\r\n";

Handshake::Handshake(std::string key) : key_(std::move(key)), client_(false) {}

Handshake::Handshake(std::string key, const Greeting& greeting)
    : key_(std::move(key)), client_(true), greeting_(greeting) {}

std::string Handshake::start() {
  transcript_ = client_ ? "" : std::string(banner) + randomSecret();
  return transcript_;
}

size_t Handshake::expected() const {
  if (!client_) return secretBytes + wire::encode(greeting_).size() + secretBytes;
  return transcript_.empty() ? banner.size() + secretBytes : secretBytes;
}

Handshake::Step Handshake::receive(std::string_view message) {
  if (!client_) return checkClient(message);
  if (transcript_.empty()) return answerChallenge(message);
  return {sameSignature(message, sign(key_, "server", transcript_)) ? Outcome::trusted : Outcome::otherKey};
}

Handshake::Step Handshake::answerChallenge(std::string_view challenge) {
  if (!challenge.starts_with(banner)) return {Outcome::otherProtocol};
  const std::string claim = randomSecret() + wire::encode(greeting_);
  transcript_ = std::string(challenge) + claim;
  return {Outcome::pending, claim + sign(key_, "client", transcript_)};
}

Handshake::Step Handshake::checkClient(std::string_view answer) {
  const std::string_view claim = answer.substr(0, answer.size() - secretBytes);
  transcript_ += claim;
  if (!sameSignature(answer.substr(claim.size()), sign(key_, "client", transcript_))) {
    return {Outcome::otherKey, std::string(secretBytes, '\0')};
  }
  greeting_ = wire::decode<Greeting>(claim.substr(secretBytes));
  return {Outcome::trusted, sign(key_, "server", transcript_)};
}

}  // namespace hetccl::control
