#include "runtime/agreement.hpp"

#include <algorithm>

#include "base/wire.hpp"
#include "runtime/tuning_file.hpp"
#include "topology/discovery.hpp"
#include "topology/file.hpp"

namespace hetccl {
namespace {

struct AgreedValue {
  std::string_view name;
  std::string value;

  void fields(auto& visit) { visit(value); }  // All ranks run one release, and so list the same names.
};

struct Introduction {
  std::string description;
  std::vector<AgreedValue> agreed;

  void fields(auto& visit) { visit(description, agreed); }
};

/// Files count by what they hold, wherever each machine keeps them.
std::vector<AgreedValue> agreedValues(const Settings& settings, const std::optional<Topology>& file,
                                      const TuningFile& tuning) {
  std::vector<AgreedValue> values;
  Settings pathless = settings;
  pathless.topologyFile = pathless.tuningFile = "";
  for (const SettingInfo& setting : describe(pathless)) {
    if (setting.agreed) values.push_back({setting.name, setting.value});
  }
  const auto digest = [](const std::string& text) {
    return fmt::format("a file with digest {:x}", std::hash<std::string>()(text));
  };
  values.push_back({"HETCCL_TOPOLOGY", file ? digest(toJson(*file)) : "no file"});
  values.push_back({"HETCCL_TUNING", settings.tuningFile.empty() ? "no file" : digest(toJson(tuning))});
  return values;
}

/// On rank 0, whose own values are `agreed`. A host's ranks each describe all of it, so the result is far shorter.
Topology checkAndAssemble(const std::vector<std::string>& introductions, const std::vector<AgreedValue>& agreed) {
  std::vector<Introduction> ranks;
  std::vector<std::string> descriptions;
  descriptions.reserve(introductions.size());
  for (const std::string& bytes : introductions) {
    descriptions.push_back(std::move(ranks.emplace_back(wire::decode<Introduction>(bytes)).description));
  }
  Topology topology = assemble(descriptions);
  for (Rank rank = 1; rank < topology.size(); ++rank) {
    const auto [ours, theirs] =
        std::ranges::mismatch(agreed, ranks[rank].agreed, {}, &AgreedValue::value, &AgreedValue::value);
    if (ours == agreed.end() || theirs == ranks[rank].agreed.end()) continue;
    throw Error(hetcclInvalidUsage, "all ranks must have the same {}: {} has {}, but {} has {}", ours->name,
                topology.describe(rank), theirs->value, topology.describe(0), ours->value);
  }
  return topology;
}

/// Device IPC keeps its headers in shared memory, so without `shm` it can serve only if it serves every pair on a host.
bool ipcServesEveryHost(const Topology& topology) {
  std::vector<int> clusterOfHost(topology.hosts.size(), -1);
  for (Rank rank = 0; rank < topology.size(); ++rank) {
    const RankInfo& info = topology.ranks[rank];
    const int neighbours = std::exchange(clusterOfHost[info.host], info.cluster);
    if (neighbours >= 0 && (neighbours != info.cluster || topology.onHostDevice(rank))) return false;
  }
  return true;
}

/// A topology file describes a whole job, so a part of the job keeps what its parent made of the file.
void inheritNics(Topology& topology, const Ancestry& ancestry) {
  for (Rank rank = 0; rank < topology.size(); ++rank) {
    topology.ranks[rank].nics = ancestry.parent->ranks[ancestry.members[rank]].nics;
    topology.hosts[topology.ranks[rank].host].nics = ancestry.parent->hostOf(ancestry.members[rank]).nics;
  }
}

}  // namespace

Job agreeOnJob(Control& control, Device& device, const Settings& settings, const Ancestry& ancestry, Natives& natives,
               const Failure& failure) {
  const bool described = !settings.topologyFile.empty();
  const auto file =
      described && ancestry.parent == nullptr ? std::optional(loadTopology(settings.topologyFile)) : std::nullopt;
  const TuningFile tuning = settings.tuningFile.empty() ? TuningFile{} : loadTuning(settings.tuningFile);
  const LocalDevice local{.name = device.name(),
                          .vendor = device.plugin().name,
                          .pciAddress = device.info().pciAddress,
                          .arithmetic = device.arithmetic(),
                          .reduceTypes = device.info().reduceTypes,
                          .native = control.size() > 1 ? Natives::probe(device, settings) : NativeSupport{}};
  const Introduction self{describeSelf(settings, local, control.address()), agreedValues(settings, file, tuning)};

  const auto conclude = [&](const auto& introductions) {
    return wire::encode(checkAndAssemble(introductions, self.agreed));
  };
  Topology topology = decodeTopology(control.decide(wire::encode(self), conclude), control.size());
  if (described) file ? applyTopologyFile(topology, *file) : inheritNics(topology, ancestry);

  Settings effective = settings;
  effective.transports.shm |= settings.transports.ipc && ipcServesEveryHost(topology);
  Tuning tuned = tuning.tuningFor(topology);
  Job job(std::move(topology), effective, std::move(tuned));
  for (const int cluster : natives.create(control, job, failure)) job.forgoNative(cluster);
  return job;
}

}  // namespace hetccl
