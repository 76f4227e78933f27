#pragma once

#include <optional>
#include <span>
#include <vector>

#include "plan/call.hpp"
#include "plan/job.hpp"
#include "plan/plan.hpp"

namespace hetccl {

/// Bytes that one rank hands another, in one loop of its plan.
struct Transfer {
  Rank to = 0;
  size_t loop = 0;
  size_t bytes = 0;
  bool native = false;  ///< The vendor's library moves them.
};

/// What a plan sends, by loop and then by peer. A vendor's library picks its own ways, so its collectives count as the
/// least that they can put on the network: a ring over the hosts, which all ranks of a host share.
std::vector<Transfer> transfersOf(const Job& job, const Plan& plan, Rank self);

/// The payload on each link, for one call.
struct LinkBytes {
  struct Duplex {
    double sent = 0;
    double received = 0;
  };

  struct Bottleneck {
    int host = 0;
    int nic = 0;
    double seconds = 0;
  };

  /// `plans` has one for each rank.
  LinkBytes(const Job& job, std::span<const Plan> plans);

  std::vector<std::vector<Duplex>> nics;  ///< By host, and by NIC of the host.
  std::vector<Duplex> borders;            ///< By cluster: to and from all the others.
  size_t betweenClusters = 0;
  size_t sharedMemory = 0;
  size_t unrouted = 0;  ///< Over loopback, or between hosts that have no network in common.

  /// The NIC that needs longest in one direction, whose time is the bandwidth bound of these plans. Nothing if no NIC
  /// of known speed carries anything.
  std::optional<Bottleneck> bottleneck(const Topology& topology) const;

private:
  void add(const Job& job, Rank from, const Transfer& transfer);
};

/// What any algorithm must send between clusters. `calls` has one call for all ranks, or one for each.
size_t leastBetweenClusters(const Job& job, std::span<const Call> calls);

}  // namespace hetccl
