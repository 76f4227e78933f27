#pragma once

#include "sweep/sweep.hpp"
#include "topology/topology.hpp"

namespace hetccl::sweep {

/// One kind of traffic at one size.
struct Scenario {
  Demand demand;
  checking::Call call;
  size_t blockBytes = 0;  ///< For each pair. Of a recorded matrix, the mean.
  Seconds delay{};        ///< By which the last rank is late.
  std::optional<Seconds> bound;
};

/// One way to run every scenario.
struct Contender {
  AlltoAllSchedule schedule;
  bool pacing = true;
};

std::vector<Scenario> scenariosFor(const Options& options, const Topology& topology);

/// `networked` says whether any two ranks use the network, without which pacing does nothing.
std::vector<Contender> contendersFor(const Options& options, const Topology& topology, bool networked);

}  // namespace hetccl::sweep
