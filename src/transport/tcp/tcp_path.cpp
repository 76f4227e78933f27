#include "transport/tcp/tcp_path.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "transport/credit/rails.hpp"

namespace hetccl::net {
namespace {

constexpr double bytesPerSecondOfOneCore = 2e9;  // Through the kernel's TCP, at the low end of what servers do.
constexpr int mostMovers = 6;
constexpr int coresForOthers = 2;  // The caller and the proxy.

std::string withoutPrefix(const std::string& address) { return address.substr(0, address.find('/')); }
bool isIpv6(const std::string& address) { return address.find(':') != std::string::npos; }

/// The two addresses of one family that agree longest, which is the same pair from both ends.
std::optional<TcpPath::Route> routeOver(const Nic& from, const Nic& to, double share) {
  std::optional<TcpPath::Route> best;
  std::tuple<bool, ptrdiff_t, std::string, std::string> bestRank;
  for (const std::string& ours : from.addresses) {
    for (const std::string& theirs : to.addresses) {
      if (isIpv6(ours) != isIpv6(theirs) || ours.starts_with("fe80:") || theirs.starts_with("fe80:")) continue;
      const decltype(bestRank) rank = {!isIpv6(ours), std::ranges::mismatch(ours, theirs).in1 - ours.begin(),
                                       std::min(ours, theirs), std::max(ours, theirs)};
      if (best && rank <= bestRank) continue;
      best = {fmt::format("{} -> {}", from.name, to.name), withoutPrefix(ours), withoutPrefix(theirs), share};
      bestRank = rank;
    }
  }
  return best;
}

int spareCores(const Topology& topology, Rank rank) {
  if (topology.hostOf(rank).crowded) return 0;
  const auto neighbours = std::ranges::count(topology.ranks, topology.ranks[rank].host, &RankInfo::host);
  return topology.hostOf(rank).cores / static_cast<int>(neighbours) - coresForOthers;
}

}  // namespace

TcpPath chooseTcpPath(const Topology& topology, const Settings& settings, Rank self, Rank peer) {
  TcpPath path;
  double total = 0;
  double speed = 0;
  for (const Rail& rail : topology.sameHost(self, peer) ? std::vector<Rail>() : orderedRails(topology, self, peer)) {
    const Nic& from = topology.hostOf(self).nics[rail.from];
    const Nic& to = topology.hostOf(peer).nics[rail.to];
    const auto route = routeOver(from, to, rail.share);
    if (!route || path.routes.size() == TcpPath::maxSockets) continue;
    path.routes.push_back(*route);
    total += rail.share;
    // An address that both ends have is one machine under two labels. A virtual NIC, of unknown speed, may be as fast.
    const double slower = std::min(from.speed, to.speed);
    speed += route->from == route->to || slower == 0 ? INFINITY : slower;
  }
  for (TcpPath::Route& route : path.routes) route.share /= total;
  if (path.routes.empty()) {
    path.routes.push_back({"the route of the control connections"});
    speed = INFINITY;
  }

  const double useful = std::min<double>(std::ceil(speed / bytesPerSecondOfOneCore), mostMovers);
  const int sockets = settings.tcpSockets > 0 ? settings.tcpSockets
                                              : std::clamp(spareCores(topology, self), 1, std::max(1, int(useful)));
  path.socketsPerRoute = std::min(divideUp(sockets, path.routes.size()), TcpPath::maxSockets / path.routes.size());
  path.movers = sockets > 1 ? std::min<size_t>(sockets, path.sockets()) : 0;
  return path;
}

std::string TcpPath::describe() const {
  std::vector<std::string> names;
  for (const Route& route : routes) {
    names.push_back(routes.size() == 1 ? route.name : fmt::format("{} ({:.0f}%)", route.name, 100 * route.share));
  }
  return fmt::format("tcp over {}{}", fmt::join(names, ", "),
                     movers > 0 ? fmt::format(", {} sockets and {} threads", sockets(), movers) : "");
}

}  // namespace hetccl::net
