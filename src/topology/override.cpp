#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "topology/file.hpp"

namespace hetccl {
namespace {

void requireSameHosts(const Topology& found, const Topology& file) {
  if (file.size() != found.size()) {
    throw Error(hetcclInvalidUsage, "HETCCL_TOPOLOGY: the file has {} ranks, but the job has {}", file.size(),
                found.size());
  }
  for (Rank rank = 0; rank < found.size(); ++rank) {
    if (file.ranks[rank].host == found.ranks[rank].host) continue;
    throw Error(hetcclInvalidUsage,
                "HETCCL_TOPOLOGY: {} is on the job's host {}, but on the file's host {} ({}), where both are numbered "
                "by their first rank",
                found.describe(rank), found.ranks[rank].host, file.ranks[rank].host, file.hostOf(rank).name);
  }
}

/// Corrects the host's NIC of that name, and returns its index.
int correctNic(Host& host, const Nic& wanted) {
  const auto nic = std::find_if(host.nics.begin(), host.nics.end(), [&](const Nic& candidate) {
    return candidate.name == wanted.name || candidate.rdmaPort == wanted.name;
  });
  if (nic == host.nics.end()) {
    std::vector<std::string_view> names;
    for (const Nic& known : host.nics) names.emplace_back(known.name);
    throw Error(hetcclInvalidUsage,
                "HETCCL_TOPOLOGY: the file gives {} a NIC {}, but it uses only {}; HETCCL_IFNAME and "
                "HETCCL_IB_DEVICES choose the NICs",
                host.name, wanted.name, fmt::join(names, ", "));
  }
  if (wanted.speed > 0) nic->speed = wanted.speed;
  if (!wanted.network.empty()) nic->network = wanted.network;
  return static_cast<int>(nic - host.nics.begin());
}

}  // namespace

void applyTopologyFile(Topology& found, const Topology& file) {
  requireSameHosts(found, file);
  std::vector<std::vector<int>> indices(found.hosts.size());  // By host, and by NIC of the file.
  for (size_t host = 0; host < found.hosts.size(); ++host) {
    for (const Nic& nic : file.hosts[host].nics) indices[host].push_back(correctNic(found.hosts[host], nic));
  }
  for (Rank rank = 0; rank < found.size(); ++rank) {
    RankInfo& info = found.ranks[rank];
    if (indices[info.host].empty()) continue;
    info.nics.clear();
    for (const int nic : file.ranks[rank].nics) info.nics.push_back(indices[info.host][nic]);
  }
}

}  // namespace hetccl
