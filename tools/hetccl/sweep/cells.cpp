#include "sweep/cells.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"

namespace hetccl::sweep {
namespace {

using Schedule = AlltoAllSchedule::Kind;

/// By host: the bytes a second of the NICs that its ranks use. 0 if the speed of any is unknown.
std::vector<double> hostSpeeds(const Topology& topology, double gbps) {
  std::vector<std::set<int>> used(topology.hosts.size());
  for (const RankInfo& rank : topology.ranks) used[rank.host].insert(rank.nics.begin(), rank.nics.end());
  std::vector<double> speeds(used.size(), gbps * 1e9 / 8);
  for (size_t host = 0; host < used.size() && gbps == 0; ++host) {
    const auto speedOf = [&](int nic) { return topology.hosts[host].nics[nic].speed; };
    if (std::ranges::any_of(used[host], [&](int nic) { return speedOf(nic) == 0; })) continue;
    for (const int nic : used[host]) speeds[host] += speedOf(nic);
  }
  return speeds;
}

/// What no schedule can beat: the busiest host's payload through all of its NICs, and the late rank's after its delay.
std::optional<Seconds> boundOf(const Scenario& scenario, const Topology& topology, double gbps) {
  const std::vector<double> speeds = hostSpeeds(topology, gbps);
  if (speeds.size() == 1 || std::ranges::count(speeds, 0) > 0) return std::nullopt;

  const checking::Call& call = scenario.call;
  const size_t ranks = topology.size();
  std::vector<double> sending(speeds.size());
  std::vector<double> receiving(speeds.size());
  double late = scenario.delay.count();
  for (size_t from = 0; from < ranks; ++from) {
    for (size_t to = 0; to < ranks; ++to) {
      const int source = topology.ranks[from].host;
      const int target = topology.ranks[to].host;
      if (source == target) continue;
      const size_t count = call.counts.empty() ? call.count : call.counts[from * ranks + to];
      const auto bytes = static_cast<double>(count * sizeOf(call.type));
      sending[source] += bytes / speeds[source];
      receiving[target] += bytes / speeds[target];
      if (from == ranks - 1) late += bytes / speeds[source];
    }
  }
  const double seconds = std::max({std::ranges::max(sending), std::ranges::max(receiving), late});
  return seconds > 0 ? std::optional(Seconds(seconds)) : std::nullopt;
}

Scenario recorded(const Options& options, int ranks) {
  const Matrix& matrix = options.matrix;
  if (matrix.ranks != ranks) {
    throw Error(hetcclInvalidArgument, "matrix {} is for {} ranks, but the job has {}", options.typed.matrix,
                matrix.ranks, ranks);
  }
  Scenario scenario{Demand::recorded, {.kind = checking::Kind::alltoAllv, .type = hetcclUint8, .counts = matrix.bytes}};
  for (const size_t bytes : matrix.bytes) scenario.blockBytes += bytes;
  scenario.blockBytes /= matrix.bytes.size();
  return scenario;
}

Scenario generated(const Options& options, Demand demand, size_t size, int ranks) {
  Scenario scenario{demand, checking::callOfSize(checking::Kind::alltoAll, size, options.common.types[0], ranks)};
  checking::Call& call = scenario.call;
  scenario.blockBytes = call.count * sizeOf(call.type);
  if (demand == Demand::straggler) scenario.delay = Seconds(options.typed.delayMs / 1e3);
  if (demand != Demand::hotSpot) return scenario;

  call.kind = checking::Kind::alltoAllv;
  call.counts.assign(static_cast<size_t>(ranks) * ranks, call.count);
  for (size_t toFirst = 0; toFirst < call.counts.size(); toFirst += ranks) call.counts[toFirst] *= hotFactor;
  return scenario;
}

/// A window or a group that holds all peers is `linear`, and a relay needs a neighbour on its host.
std::vector<AlltoAllSchedule> distinctSchedules(const Topology& topology) {
  std::vector<AlltoAllSchedule> schedules{{Schedule::automatic}, {Schedule::linear}, {Schedule::pairwise}};
  for (const Schedule kind : {Schedule::window, Schedule::sameOrderWindow, Schedule::block}) {
    for (int size = kind == Schedule::block ? 2 : 1; size <= 16 && size < topology.size() - 1; size *= 2) {
      schedules.push_back({kind, size});
    }
  }
  schedules.push_back({Schedule::bruck});
  if (topology.hosts.size() > 1 && std::ssize(topology.hosts) < topology.size()) {
    schedules.insert(schedules.end(), {{Schedule::forward}, {Schedule::aggregate}});
  }
  return schedules;
}

}  // namespace

std::vector<Scenario> scenariosFor(const Options& options, const Topology& topology) {
  const int ranks = topology.size();
  std::vector<size_t> sizes = options.common.sizes;
  if (sizes.empty()) sizes = {size_t{256} * ranks, 256 * KiB * ranks};
  std::erase_if(sizes, [&](size_t size) { return size < ranks * sizeOf(options.common.types[0]); });
  if (sizes.empty()) throw Error(hetcclInvalidArgument, "-e is less than one element for each of {} ranks", ranks);

  std::vector<Scenario> scenarios;
  for (const Demand demand : options.demands) {
    if (demand == Demand::recorded) {
      scenarios.push_back(recorded(options, ranks));
    } else {
      for (const size_t size : sizes) scenarios.push_back(generated(options, demand, size, ranks));
    }
  }
  for (Scenario& scenario : scenarios) scenario.bound = boundOf(scenario, topology, options.typed.gbps);
  return scenarios;
}

std::vector<Contender> contendersFor(const Options& options, const Topology& topology, bool networked) {
  std::vector<Contender> contenders;
  for (const AlltoAllSchedule schedule : options.schedules.empty() ? distinctSchedules(topology) : options.schedules) {
    contenders.push_back({schedule, true});
    if (networked) contenders.push_back({schedule, false});
  }
  return contenders;
}

}  // namespace hetccl::sweep
