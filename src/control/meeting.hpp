#pragma once

#include <memory>
#include <string>
#include <vector>

#include "control/protocol.hpp"

namespace hetccl::control {

/// For the meeting point of a communicator that is made from a parent, whose ranks can already be reached.
struct GuestList {
  std::string key;  ///< The parent's.
  Rank inviter = 0;
  uint64_t tag = 0;
  std::vector<Contact> guests;  ///< In the parent, by their ranks to be. The first is the inviter.
};

class Meeting;

/// Starts a meeting point, on a thread of its own. It waits for all ranks, tells each how to reach its neighbours, and
/// ends once they have linked up. If they cannot, it tells every rank why, even those that come later.
std::weak_ptr<Meeting> startMeeting(Descriptor listener, std::string secret, const Settings& settings,
                                    GuestList guests = {});

/// Frees the address of a meeting that has failed, and waits only to tell latecomers so.
void dismissIfFailed(const std::weak_ptr<Meeting>& meeting);

}  // namespace hetccl::control
