#pragma once

#include <sys/socket.h>

#include <string>
#include <string_view>

/// IP addresses as text and as their 4 or 16 bytes.
namespace hetccl {

/// Empty if the text is no IP address.
std::string ipBytes(const std::string& text);
/// Of an AF_INET or AF_INET6 address.
std::string_view ipBytes(const sockaddr& address);
std::string ipText(std::string_view bytes);

}  // namespace hetccl
