#include "control/secret.hpp"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <sys/random.h>

#include "base/descriptor.hpp"

namespace hetccl::control {

std::string randomSecret() {
  std::string secret(secretBytes, '\0');
  if (::getentropy(secret.data(), secret.size()) != 0) throw systemError("getting random bytes");
  return secret;
}

std::string authenticate(std::string_view key, std::string_view message) {
  const auto lock = holdOffForks();                      // OpenSSL takes locks of its own.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);  // Our threads may outlive main.
  std::string signature(secretBytes, '\0');
  if (!HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), reinterpret_cast<const uint8_t*>(message.data()),
            message.size(), reinterpret_cast<uint8_t*>(signature.data()), nullptr)) {
    throw Error(hetcclSystemError, "OpenSSL cannot compute HMAC-SHA-256");
  }
  return signature;
}

bool sameSignature(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string toHex(std::string_view bytes) {
  const auto* first = reinterpret_cast<const uint8_t*>(bytes.data());
  return fmt::format("{:02x}", fmt::join(first, first + bytes.size(), ""));
}

}  // namespace hetccl::control
