#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "control/socket.hpp"

/// What the control plane says. The handshake, the frame header and Message::error must never change: through them,
/// ranks of different versions tell each other so.
namespace hetccl::control {

/// Ranks must have the same release too, since they must make the same plans.
struct Version {
  uint32_t wire = 2;
  uint32_t release = HETCCL_VERSION_CODE;

  bool operator==(const Version&) const = default;
  std::string text() const;
  void fields(auto& visit) { visit(wire, release); }
};

enum class Purpose : uint8_t {
  join,        ///< From a rank to the meeting point.
  link,        ///< Between neighbours.
  transport,   ///< Handed to a transport.
  share,       ///< To be sent a descriptor.
  invitation,  ///< From a new communicator's meeting point to a rank of its parent.
  watch,       ///< Only to learn when the other end is gone.
  inquiry,     ///< To be told what the other end's calls are doing.
};

/// What a client says about itself in the handshake.
struct Greeting {
  Purpose purpose = Purpose::join;
  Rank from = 0;
  Rank to = 0;
  uint64_t tag = 0;
  Version version;

  void fields(auto& visit) { visit(purpose, from, to, tag, version); }
};

enum class Message : uint8_t {
  ping,
  pong,
  error,       ///< From encodeError.
  goodbye,     ///< The end of this connection is no fault.
  join,        ///< Application.
  welcome,     ///< Welcome.
  departed,    ///< Ranks that have left.
  gatherUp,    ///< A subtree's ranks, each followed by its bytes.
  gatherDown,  ///< What rank 0 made of those of all ranks.
  gathered,    ///< gatherDown has arrived.
  invitation,  ///< The port of the meeting point.
  answer,      ///< From Witness::answer.
  calls,       ///< From Witness::calls.
};

inline constexpr size_t maxFrameBytes = 1024 * MiB;

/// How to reach a rank, and how to name it.
struct Contact {
  Rank rank = 0;
  Address address;
  bool confined = false;  ///< It listens on loopback alone.
  std::string place;      ///< Such as "node-b, hip:1".

  std::string name() const;
  void fields(auto& visit) { visit(rank, address, confined, place); }
};

struct Application {
  Contact contact;  ///< Its host is the one from which it reached the meeting point.
  int size = 0;
  std::vector<std::string> allowedIps;  ///< If there are any, its address must be among them.
  std::string machine;
  int process = 0;
  double timeout = 0;
  std::string excuse;  ///< If there is one, the rank cannot take part, and comes only to say why.

  void fields(auto& visit) { visit(contact, size, allowedIps, machine, process, timeout, excuse); }
};

struct Welcome {
  std::string salt;               ///< With the id's secret it makes a key that no other communicator has.
  std::vector<Contact> contacts;  ///< The rank's own and its neighbours'.

  void fields(auto& visit) { visit(salt, contacts); }
};

/// Ranks are linked as a binary tree and as a ring.
constexpr Rank treeParent(Rank rank) { return (rank - 1) / 2; }
std::vector<Rank> treeChildren(Rank rank, int size);
std::vector<Rank> neighbours(Rank rank, int size);

std::string encodeError(const Error& error);
/// A mistake that ranks made together keeps its code. Anything else is remote.
Error decodeError(std::string_view bytes);

}  // namespace hetccl::control
