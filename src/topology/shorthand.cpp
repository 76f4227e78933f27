#include <hetccl/plugin.h>

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/values.hpp"
#include "topology/file.hpp"

namespace hetccl {
namespace {

/// Equal hosts of one cluster.
struct Rack {
  std::string vendor;
  std::string label;
  int hosts = 1;
  int ranks = 1;  ///< On each host.
  int nics = 0;   ///< Likewise.
  double speed = 100e9 / 8;
};

double parseLinkSpeed(const std::string& text) {
  if (const auto quantity = parseQuantity(text); quantity && quantity->number > 0) {
    double bits = quantity->number;
    for (const std::string prefix : {"m", "g", "t"}) {
      bits *= prefix == "m" ? 1e6 : 1e3;
      for (const char* unit : {"", "bit", "bit/s", "bps"}) {
        if (quantity->unit == prefix + unit && bits <= 1e15) return bits / 8;
      }
    }
  }
  throw Error(hetcclInvalidArgument, "'{}' is not a speed in bits a second, such as 200G or 100Mbit/s", text);
}

Rack parseRack(const std::string& text) {
  const auto [names, numbers] = cutAt(text, ':');
  if (!numbers) throw Error(hetcclInvalidArgument, "the number of ranks is missing");
  const auto [vendor, label] = cutAt(names, '/');
  Rack rack{values::DeviceName::parse(vendor), label.value_or("")};
  if (rack.vendor.empty()) throw Error(hetcclInvalidArgument, "it names no vendor");
  const auto [counts, network] = cutAt(lowerCase(*numbers), '@');
  const auto [first, second] = cutAt(counts, 'x');
  if (second) rack.hosts = values::parseInteger(first, 1, maxRanks);
  rack.ranks = values::parseInteger(second.value_or(first), 1, maxRanks);
  rack.nics = std::min(rack.ranks, 16);
  if (!network) return rack;
  const auto [nics, speed] = cutAt(*network, 'x');
  if (speed) rack.nics = values::parseInteger(nics, 1, 16);
  rack.speed = parseLinkSpeed(speed.value_or(nics));
  return rack;
}

int clusterFor(Topology& topology, const Rack& rack) {
  const auto same = [&](const Cluster& cluster) {
    return cluster.vendor == rack.vendor && cluster.label == rack.label;
  };
  const auto index = std::find_if(topology.clusters.begin(), topology.clusters.end(), same) - topology.clusters.begin();
  if (index == std::ssize(topology.clusters)) {
    constexpr NativeSupport likeNccl{(2U << hetcclFloat8e5m2) - 1, (1U << hetcclNumOps) - 1,
                                     (2U << hetcclNativeRecv) - 1};
    const bool hasLibrary = rack.vendor != "host" && rack.vendor != "opencl";
    topology.clusters.push_back({rack.vendor, rack.label, hasLibrary ? likeNccl : NativeSupport{}});
  }
  return static_cast<int>(index);
}

void addHost(Topology& topology, const Rack& rack, int cluster) {
  const int host = static_cast<int>(topology.hosts.size());
  std::vector<Nic>& nics = topology.hosts.emplace_back(Host{fmt::format("node{}", host)}).nics;
  for (int nic = 0; nic < rack.nics; ++nic) nics.push_back({fmt::format("nic{}", nic), "", {}, "fabric", rack.speed});
  for (int local = 0; local < rack.ranks; ++local) {
    const int firstNic = local * rack.nics / rack.ranks;
    std::vector<int> own(std::max(1, (local + 1) * rack.nics / rack.ranks - firstNic));
    std::iota(own.begin(), own.end(), firstNic);
    const std::string device = rack.vendor == "host" ? rack.vendor : fmt::format("{}:{}", rack.vendor, local);
    topology.ranks.push_back({host, cluster, device, rack.vendor, std::move(own)});
  }
}

}  // namespace

Topology parseShorthand(std::string_view text) {
  const auto notAShorthand = [](std::string_view part, std::string_view cause) {
    return Error(hetcclInvalidArgument, "'{:.100}' is not VENDOR:HOSTSxRANKS, as in cuda:2x8,hip:1x8@4x200G: {}", part,
                 cause);
  };
  Topology topology;
  for (const std::string& part : splitAt(text, ",")) {
    try {
      const Rack rack = parseRack(part);
      if (topology.size() + int64_t{rack.hosts} * rack.ranks > maxRanks) {
        throw Error(hetcclInvalidArgument, "that makes more than {} ranks", maxRanks);
      }
      const int cluster = clusterFor(topology, rack);
      for (int host = 0; host < rack.hosts; ++host) addHost(topology, rack, cluster);
    } catch (const Error& error) {
      throw notAShorthand(part, error.what());
    }
  }
  if (topology.ranks.empty()) throw notAShorthand(text, "it is empty");
  return topology;
}

}  // namespace hetccl
