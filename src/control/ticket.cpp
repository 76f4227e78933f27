#include "control/ticket.hpp"

#include <arpa/inet.h>

#include <array>

#include "control/secret.hpp"

namespace hetccl::control {
namespace {

/// An id is this text, the secret, the two flags, and then each IP address as its length, its port and its
/// bytes, until a length of zero. With no address it is for this machine.
constexpr std::string_view idPrefix = "hcc\1";

std::string packAddress(const Address& address) {
  std::array<char, 16> ip{};
  const uint8_t length = address.host.find(':') == std::string::npos ? 4 : 16;
  ::inet_pton(length == 4 ? AF_INET : AF_INET6, address.host.c_str(), ip.data());
  return wire::encode(length, address.port).append(ip.data(), length);
}

Address unpackAddress(wire::Reader& reader, uint8_t length) {
  const auto port = reader.next<uint16_t>();
  std::array<char, 16> ip{};
  for (char& byte : std::span(ip).first(length)) reader(byte);
  std::array<char, INET6_ADDRSTRLEN> text{};
  return {::inet_ntop(length == 4 ? AF_INET : AF_INET6, ip.data(), text.data(), text.size()), port};
}

}  // namespace

Ticket Ticket::onThisMachine(std::string secret) {
  Address address{"@hetccl-" + toHex(sign(secret, "meeting point"))};
  return {std::move(secret), {std::move(address)}, true};
}

Ticket Ticket::from(const hetcclUniqueId& id) try {
  const std::string_view bytes(id.internal, sizeof id.internal);
  if (!bytes.starts_with(idPrefix)) throw Error(hetcclInvalidArgument, "another format");
  Ticket ticket{std::string(bytes.substr(idPrefix.size(), secretBytes))};
  wire::Reader reader(bytes.substr(idPrefix.size() + secretBytes));
  reader(ticket.patient, ticket.remote);
  while (const auto length = reader.next<uint8_t>()) {
    if (length != 4 && length != 16) throw Error(hetcclInvalidArgument, "no address");
    ticket.addresses.push_back(unpackAddress(reader, length));
  }
  return ticket.addresses.empty() ? onThisMachine(ticket.secret) : ticket;
} catch (const Error&) {
  throw Error(hetcclInvalidArgument,
              "commId did not come from hetcclGetUniqueId of this version, or was damaged; pass on all {} of its bytes",
              HETCCL_UNIQUE_ID_BYTES);
}

hetcclUniqueId Ticket::toId() const {
  hetcclUniqueId id{};
  std::string bytes = std::string(idPrefix) + secret + wire::encode(patient, remote);
  for (const Address& address : addresses) {
    if (address.isUnix()) continue;
    if (const std::string packed = packAddress(address); bytes.size() + packed.size() < sizeof id.internal) {
      bytes += packed;
    }
  }
  bytes.copy(id.internal, sizeof id.internal);
  return id;
}

}  // namespace hetccl::control
