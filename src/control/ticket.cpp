#include "control/ticket.hpp"

#include "base/ip.hpp"
#include "control/secret.hpp"

namespace hetccl::control {
namespace {

/// An id is this text, the secret, the two flags, and then each IP address as its length, its port and its
/// bytes, until a length of zero. With no address it is for this machine.
constexpr std::string_view idPrefix = "hcc\1";

std::string packAddress(const Address& address) {
  const std::string ip = ipBytes(address.host);
  return wire::encode(static_cast<uint8_t>(ip.size()), address.port) + ip;
}

Address unpackAddress(wire::Reader& reader, uint8_t length) {
  const auto port = reader.next<uint16_t>();
  return {ipText(reader.cut(length)), port};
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
