#include "base/ip.hpp"

#include <arpa/inet.h>

#include <array>
#include <cstddef>

namespace hetccl {

std::string ipBytes(const std::string& text) {
  const bool v6 = text.find(':') != std::string::npos;
  std::string bytes(v6 ? 16 : 4, '\0');
  return ::inet_pton(v6 ? AF_INET6 : AF_INET, text.c_str(), bytes.data()) == 1 ? bytes : "";
}

std::string_view ipBytes(const sockaddr& address) {
  const auto* start = reinterpret_cast<const char*>(&address);
  if (address.sa_family == AF_INET6) return {start + offsetof(sockaddr_in6, sin6_addr), 16};
  return {start + offsetof(sockaddr_in, sin_addr), 4};
}

std::string ipText(std::string_view bytes) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return ::inet_ntop(bytes.size() == 4 ? AF_INET : AF_INET6, bytes.data(), text.data(), text.size());
}

}  // namespace hetccl
