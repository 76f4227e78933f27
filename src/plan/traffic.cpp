#include "plan/traffic.hpp"

#include <algorithm>
#include <map>

namespace hetccl {
namespace {

/// A rank's place in the ring over the hosts of a library's communicator.
struct HostRing {
  HostRing(const Topology& topology, const std::vector<Rank>& members, Rank self) : ranks(members.size()) {
    std::map<int, std::vector<Rank>> byHost;
    for (const Rank member : members) byHost[topology.ranks[member].host].push_back(member);
    const auto own = byHost.find(topology.ranks[self].host);
    hosts = byHost.size();
    here = own->second;
    next = (std::next(own) == byHost.end() ? byHost.begin() : std::next(own))->second;
    seat = std::ranges::find(here, self) - here.begin();
  }

  /// What this host passes to the next in a collective.
  size_t volume(hetcclNativeKind kind, Rank root, size_t bytes) const {
    switch (kind) {
      case hetcclNativeAllReduce: return 2 * (hosts - 1) * bytes / hosts;
      case hetcclNativeReduce: return std::ranges::count(here, root) > 0 ? 0 : bytes;
      case hetcclNativeBroadcast: return std::ranges::count(next, root) > 0 ? 0 : bytes;
      case hetcclNativeReduceScatter: return (ranks - here.size()) * bytes;
      case hetcclNativeAllGather: return (ranks - next.size()) * bytes;
      default: return 0;
    }
  }

  size_t ranks;
  size_t hosts;
  size_t seat;
  std::vector<Rank> here;
  std::vector<Rank> next;
};

}  // namespace

std::vector<Transfer> transfersOf(const Job& job, const Plan& plan, Rank self) {
  std::vector<Transfer> transfers;
  std::map<int, HostRing> rings;
  for (size_t loop = 0; loop < plan.loops.size(); ++loop) {
    std::map<std::pair<Rank, bool>, size_t> sent;
    for (const Step& step : plan.loops[loop].steps) {
      for (const Operand& to : step.outputs) {
        if (!to.local()) sent[{to.peer, false}] += step.bytes;
      }
      if (!step.native) continue;
      const NativeCall& call = *step.native;
      const std::vector<Rank>& members = job.nativeCommunicators()[call.communicator];
      if (call.kind == hetcclNativeSend && members[call.peer] != self) sent[{members[call.peer], true}] += step.bytes;
      const HostRing& ring = rings.try_emplace(call.communicator, job.topology(), members, self).first->second;
      sent[{ring.next[ring.seat * ring.next.size() / ring.here.size()], true}] +=
          ring.volume(call.kind, members[call.peer], step.bytes) / ring.here.size();
    }
    for (const auto& [way, bytes] : sent) {
      if (bytes > 0) transfers.push_back({way.first, loop, bytes, way.second});
    }
  }
  return transfers;
}

LinkBytes::LinkBytes(const Job& job, std::span<const Plan> plans) : borders(job.sites().size()) {
  for (const Host& host : job.topology().hosts) nics.emplace_back(host.nics.size());
  for (Rank rank = 0; rank < job.size(); ++rank) {
    for (const Transfer& transfer : transfersOf(job, plans[rank], rank)) add(job, rank, transfer);
  }
}

void LinkBytes::add(const Job& job, Rank from, const Transfer& transfer) {
  const Topology& topology = job.topology();
  const Rank to = transfer.to;
  const auto bytes = static_cast<double>(transfer.bytes);
  if (!topology.sameCluster(from, to)) {
    betweenClusters += transfer.bytes;
    borders[job.clusterOf(from)].sent += bytes;
    borders[job.clusterOf(to)].received += bytes;
  }
  if (topology.sameHost(from, to)) {
    if (!transfer.native) (job.sharesMemory(from, to) ? sharedMemory : unrouted) += transfer.bytes;
    return;
  }
  const std::vector<Rail> rails = railsBetween(topology, from, to);
  if (rails.empty()) unrouted += transfer.bytes;
  for (const Rail& rail : rails) {
    nics[topology.ranks[from].host][rail.from].sent += rail.share * bytes;
    nics[topology.ranks[to].host][rail.to].received += rail.share * bytes;
  }
}

std::optional<LinkBytes::Bottleneck> LinkBytes::bottleneck(const Topology& topology) const {
  Bottleneck worst;
  for (int host = 0; host < std::ssize(nics); ++host) {
    for (int nic = 0; nic < std::ssize(nics[host]); ++nic) {
      const double speed = topology.hosts[host].nics[nic].speed;
      const double seconds = speed > 0 ? std::max(nics[host][nic].sent, nics[host][nic].received) / speed : 0;
      if (seconds > worst.seconds) worst = {host, nic, seconds};
    }
  }
  return worst.seconds > 0 ? std::optional(worst) : std::nullopt;
}

size_t leastBetweenClusters(const Job& job, std::span<const Call> calls) {
  const Call& call = calls[0];
  const size_t others = job.sites().size() - 1;
  switch (call.collective()) {
    case Collective::allReduce: return 2 * others * call.bytes();
    case Collective::reduce:
    case Collective::broadcast: return others * call.bytes();
    case Collective::gather:
    case Collective::scatter: return (job.size() - job.sites()[job.clusterOf(call.root())].ranks.size()) * call.bytes();
    case Collective::alltoAll:
    case Collective::alltoAllV: break;
    default: return others * call.share(job.size() - 1).end();
  }
  size_t bytes = 0;
  for (Rank from = 0; from < job.size(); ++from) {
    for (Rank to = 0; to < job.size(); ++to) {
      if (job.clusterOf(from) != job.clusterOf(to)) bytes += calls[calls.size() == 1 ? 0 : from].sendBlock(to).bytes;
    }
  }
  return bytes;
}

}  // namespace hetccl
