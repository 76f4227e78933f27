#pragma once

#include <hetccl/hetccl.h>

#include <string>
#include <vector>

#include "control/socket.hpp"

namespace hetccl::control {

/// What a unique id holds.
struct Ticket {
  std::string secret;
  std::vector<Address> addresses;  ///< Of the meeting point, the likeliest first.
  bool patient = false;            ///< The meeting point may not have started yet.
  bool remote = false;             ///< Other machines may come too, even if the addresses look local from here.

  /// Leads to a unix socket, whose name comes from the secret and does not reveal it.
  static Ticket onThisMachine(std::string secret);

  /// Throws if the id is not one of ours.
  static Ticket from(const hetcclUniqueId& id);
  /// With as many of the addresses as fit.
  hetcclUniqueId toId() const;
};

}  // namespace hetccl::control
