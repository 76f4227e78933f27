#include "topology/file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "topology/field.hpp"

namespace hetccl {
namespace {

using topology_file::Field;
using Json = nlohmann::ordered_json;

constexpr int fileVersion = 1;
constexpr size_t maxFileMiB = 64;
constexpr size_t maxValues = size_t{4} << 20;
constexpr size_t maxNics = 256;
constexpr double bytesPerGigabit = 1e9 / 8;

Nic readNic(const Field& field) {
  field.allowOnly({"name", "rdma_port", "addresses", "network", "gbps"});
  Nic nic{field["name"].required().text(), field["rdma_port"].text(), {}, field["network"].text()};
  for (const Field& address : field["addresses"].list(maxNics)) nic.addresses.push_back(address.required().text());
  nic.speed = field["gbps"].number(1e6) * bytesPerGigabit;
  return nic;
}

Host readHost(const Field& field, size_t index) {
  field.allowOnly({"name", "cores", "nics"});
  Host host{field["name"].text(fmt::format("host{}", index)), field["cores"].number(1 << 16)};
  std::set<std::string> names;
  for (const Field& nic : field["nics"].list(maxNics)) {
    if (!names.insert(host.nics.emplace_back(readNic(nic)).name).second) throw nic["name"].error("is there twice");
  }
  return host;
}

Cluster readCluster(const Field& field) {
  field.allowOnly({"vendor", "label", "native", "reduce_types"});
  const Field native = field["native"];
  native.allowOnly({"types", "ops", "kinds"});
  return {lowerCase(field["vendor"].required().text()),
          field["label"].text(),
          {native["types"].number(~0U), native["ops"].number(~0U), native["kinds"].number(~0U)},
          field["reduce_types"].number(~0U, ~0U)};
}

int readIndex(const Field& field, size_t count) {
  if (count == 0) throw field.error("refers to an empty list");
  return field.number(static_cast<int>(count) - 1);
}

RankInfo readRank(const Field& field, const Topology& topology) {
  field.required().allowOnly({"host", "cluster", "device", "arithmetic", "nics"});
  RankInfo rank{readIndex(field["host"].required(), topology.hosts.size()),
                readIndex(field["cluster"], topology.clusters.size())};
  rank.device = field["device"].text(topology.clusters[rank.cluster].vendor);
  rank.arithmetic = field["arithmetic"].text(topology.clusters[rank.cluster].vendor);
  const size_t nics = topology.hosts[rank.host].nics.size();
  for (const Field& nic : field["nics"].list(maxNics)) {
    const int index = readIndex(nic.required(), nics);
    if (std::count(rank.nics.begin(), rank.nics.end(), index) > 0) throw nic.error("is there twice");
    rank.nics.push_back(index);
  }
  if (!field["nics"].present()) {
    rank.nics.resize(nics);
    std::iota(rank.nics.begin(), rank.nics.end(), 0);
  }
  return rank;
}

template <class Group>
void numberByFirstRank(std::vector<Group>& groups, std::vector<RankInfo>& ranks, int RankInfo::*member,
                       std::string_view name) {
  std::vector<int> numbers(groups.size(), -1);
  std::vector<Group> ordered;
  for (RankInfo& rank : ranks) {
    int& number = numbers[rank.*member];
    if (number < 0) {
      number = static_cast<int>(ordered.size());
      ordered.push_back(std::move(groups[rank.*member]));
    }
    rank.*member = number;
  }
  if (const auto unused = std::find(numbers.begin(), numbers.end(), -1); unused != numbers.end()) {
    throw Error(hetcclInvalidArgument, "{}[{}] has no rank", name, unused - numbers.begin());
  }
  groups = std::move(ordered);
}

nlohmann::json parseJson(std::string_view text) {
  const auto startsValue = [](char c) { return c == '[' || c == '{' || c == ','; };
  if (static_cast<size_t>(std::count_if(text.begin(), text.end(), startsValue)) > maxValues) {
    throw Error(hetcclInvalidArgument, "it has more than {} values", maxValues);
  }
  try {
    return nlohmann::json::parse(text, nullptr, true, true);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view what = error.what();
    throw Error(hetcclInvalidArgument, "it is not JSON in UTF-8: {}", what.substr(what.find("] ") + 2, 300));
  }
}

Json toJson(const Host& host) {
  Json nics = Json::array();
  for (const Nic& nic : host.nics) {
    nics.push_back({{"name", nic.name},
                    {"rdma_port", nic.rdmaPort},
                    {"addresses", nic.addresses},
                    {"network", nic.network},
                    {"gbps", nic.speed / bytesPerGigabit}});
  }
  return {{"name", host.name}, {"cores", host.cores}, {"nics", nics}};
}

Json toJson(const Cluster& cluster) {
  const auto [types, ops, kinds] = cluster.native;
  return {{"vendor", cluster.vendor},
          {"label", cluster.label},
          {"native", {{"types", types}, {"ops", ops}, {"kinds", kinds}}},
          {"reduce_types", cluster.reduceTypes}};
}

Json toJson(const RankInfo& rank) {
  return {{"host", rank.host},
          {"cluster", rank.cluster},
          {"device", rank.device},
          {"arithmetic", rank.arithmetic},
          {"nics", rank.nics}};
}

/// One to a line, for those who edit the file.
std::string toLines(const auto& elements) {
  std::vector<std::string> lines;
  lines.reserve(elements.size());
  for (const auto& element : elements)
    lines.push_back(toJson(element).dump(-1, ' ', false, Json::error_handler_t::replace));
  return fmt::format("[\n    {}\n  ]", fmt::join(lines, ",\n    "));
}

}  // namespace

std::string toJson(const Topology& topology) {
  return fmt::format("{{\n  \"version\": {},\n  \"hosts\": {},\n  \"clusters\": {},\n  \"ranks\": {}\n}}\n",
                     fileVersion, toLines(topology.hosts), toLines(topology.clusters), toLines(topology.ranks));
}

Topology parseTopology(std::string_view json) {
  const nlohmann::json document = parseJson(json);
  const Field root(&document, "");
  if (const int version = root["version"].required().number(1 << 30); version != fileVersion) {
    throw root["version"].error(fmt::format("is {}, but this hetccl reads version {}", version, fileVersion));
  }
  root.allowOnly({"version", "hosts", "clusters", "ranks"});
  Topology topology;
  for (const Field& host : root["hosts"].required().list(maxRanks)) {
    topology.hosts.push_back(readHost(host, topology.hosts.size()));
  }
  for (const Field& cluster : root["clusters"].list(maxRanks)) topology.clusters.push_back(readCluster(cluster));
  if (topology.clusters.empty()) topology.clusters.push_back({"host"});
  for (const Field& rank : root["ranks"].list(maxRanks)) topology.ranks.push_back(readRank(rank, topology));
  if (topology.ranks.empty()) throw root["ranks"].error("is missing or empty");
  numberByFirstRank(topology.hosts, topology.ranks, &RankInfo::host, "hosts");
  numberByFirstRank(topology.clusters, topology.ranks, &RankInfo::cluster, "clusters");
  return topology;
}

Topology loadTopology(const std::string& path) try {
  return parseTopology(readFile(path, maxFileMiB));
} catch (const Error& error) {
  throw Error(hetcclInvalidArgument, "topology file {}: {}", path, error.what());
}

Topology topologyFrom(const std::string& pathOrShorthand) {
  std::error_code missing;
  const bool isFile =
      pathOrShorthand.find(':') == std::string::npos || std::filesystem::exists(pathOrShorthand, missing);
  return isFile ? loadTopology(pathOrShorthand) : parseShorthand(pathOrShorthand);
}

}  // namespace hetccl
