#pragma once

#include <string>
#include <string_view>

#include "base/wire.hpp"

namespace hetccl::control {

/// The length of a secret, a nonce and a signature.
inline constexpr size_t secretBytes = 32;

std::string randomSecret();

/// HMAC-SHA-256.
std::string authenticate(std::string_view key, std::string_view message);

/// A proof of knowing the key, or a key made from it. The label keeps the uses apart.
std::string sign(std::string_view key, std::string_view label, const auto&... values) {
  return authenticate(key, wire::encode(label, values...));
}

/// Takes the same time wherever they differ.
bool sameSignature(std::string_view a, std::string_view b);

std::string toHex(std::string_view bytes);

}  // namespace hetccl::control
