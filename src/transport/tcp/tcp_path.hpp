#pragma once

#include <string>
#include <vector>

#include "base/settings.hpp"
#include "topology/topology.hpp"

namespace hetccl::net {

/// How a rank reaches a peer over TCP.
struct TcpPath {
  static constexpr size_t maxSockets = 64;

  struct Route {
    std::string name;
    std::string from;  ///< IP addresses. Empty: those of the control connections.
    std::string to;
    double share = 1;
  };

  std::vector<Route> routes;  ///< Never empty, and in the same order on both ends: the widest first.
  size_t socketsPerRoute = 1;
  size_t movers = 0;  ///< Threads that are worth their cores.

  size_t sockets() const { return routes.size() * socketsPerRoute; }
  std::string describe() const;
};

TcpPath chooseTcpPath(const Topology& topology, const Settings& settings, Rank self, Rank peer);

}  // namespace hetccl::net
