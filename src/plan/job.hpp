#pragma once

#include <set>
#include <vector>

#include "plan/staging.hpp"
#include "plan/tuning.hpp"

namespace hetccl {

/// All that the ranks have agreed on at creation, and so all that a plan may depend on besides its call.
class Job {
public:
  /// The ranks of one cluster on one host.
  using Node = std::vector<Rank>;

  struct Site {
    std::vector<Rank> ranks;
    std::vector<Node> nodes;
    std::set<size_t> nodeSizes;
    std::vector<Rank> borders;
    std::vector<double> borderEnds;  ///< Border i carries the part of the cluster's traffic in [ends[i-1], ends[i]).
    double speed = 0;                ///< Toward other clusters, over all borders.
    bool evenBorders = true;         ///< Every rank is a border, and all are equally fast.
  };

  struct Seat {
    int inCluster = 0;
    int node = 0;
    int inNode = 0;
    int inHost = 0;
  };

  Job(Topology topology, Settings settings, Tuning tuning = {});

  const Topology& topology() const { return topology_; }
  const Settings& settings() const { return settings_; }
  const Tuning& tuning() const { return tuning_; }
  const Staging& staging() const { return staging_; }
  int size() const { return topology_.size(); }

  /// By cluster.
  const std::vector<Site>& sites() const { return sites_; }
  int clusterOf(Rank rank) const { return topology_.ranks[rank].cluster; }
  const Seat& seat(Rank rank) const { return seats_[rank]; }
  /// The ranks of each host.
  const std::vector<std::vector<Rank>>& hosts() const { return hosts_; }
  /// The border rank that carries position `where`, in [0, 1), of a cluster's traffic.
  Rank border(int cluster, double where) const;
  /// The positions at which any cluster's border rank changes, in rising order. Of more than 1,024, only the first in
  /// each thousandth or so.
  const std::vector<double>& borderCuts() const { return borderCuts_; }
  bool isBorder(Rank rank) const { return speeds_[rank] > 0; }

  bool sharesMemory(Rank a, Rank b) const { return settings_.transports.shm && topology_.sameHost(a, b); }
  bool sharesCaches(Rank a, Rank b) const { return sharesMemory(a, b) && onHost_[a] && onHost_[b]; }
  bool networked() const { return staging_.pool > 0; }
  bool crowded() const { return crowded_; }
  /// Every rank is a host rank, and all reduce with the same code.
  bool uniformArithmetic() const { return uniformArithmetic_; }
  /// The bytes that could have moved in the time that handling one more chunk takes, on the job's dearest path.
  size_t chunkOverhead() const { return chunkOverhead_; }

  /// Whether the cluster's own library serves inside it.
  bool native(int cluster) const;
  /// For a cluster whose library refused to start.
  void forgoNative(int cluster);
  /// The way in which a cluster adds data of this type: the one that was asked for, or the next that it has.
  ReduceWay reduceWay(int cluster, hetcclDataType_t type) const;

  /// The members of every communicator of a vendor's library: first each cluster's, which may be empty, then the
  /// border communicators. Those are pairs, in which the library adds foreign data to a rank's own.
  const std::vector<std::vector<Rank>>& nativeCommunicators() const { return nativeCommunicators_; }
  /// The index of the border communicator in which the rank has foreign data added.
  int borderCommunicator(Rank rank) const { return borderCommunicators_[rank]; }
  /// The other rank of that communicator.
  Rank borderPartner(Rank rank) const;

private:
  void seatRanks();
  void weighBorders();
  void cutBorders();
  void listNativeCommunicators();

  Topology topology_;
  Settings settings_;
  Tuning tuning_;
  Staging staging_;
  std::vector<double> speeds_;
  std::vector<Site> sites_;
  std::vector<std::vector<Rank>> hosts_;
  std::vector<double> borderCuts_;
  std::vector<Seat> seats_;
  std::vector<bool> onHost_;
  std::vector<std::vector<Rank>> nativeCommunicators_;
  std::vector<int> borderCommunicators_;
  bool crowded_;
  bool uniformArithmetic_ = true;
  size_t chunkOverhead_;
};

}  // namespace hetccl
