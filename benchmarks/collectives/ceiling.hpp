// The least time that a call can take on this machine. docs/benchmarks.md gives the reasons.
#pragma once

#include <optional>

#include "cell.hpp"
#include "hand_off.hpp"
#include "socket_ring.hpp"

namespace hetccl::contest {

/// Ways to do something that no library can leave out. The fastest counts.
using Bound = std::vector<Contender>;

class Ceiling {
public:
  /// Every rank passes the same.
  Ceiling(const Communicator& referee, bool overTcp, bool onDevices);

  /// A library may overlap them, so the ceiling is the slowest of them and not their sum.
  std::vector<Bound> boundsOf(const Cell& cell);

private:
  bool onDevices_;
  HandOff handOff_;
  std::optional<SocketRing> sockets_;
};

}  // namespace hetccl::contest
