#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "planning/summary.hpp"

namespace hetccl::planning {
namespace {

using Json = nlohmann::ordered_json;

Json clustersJson(const Study& study) {
  Json clusters = Json::array();
  for (size_t i = 0; i < study.job.sites().size(); ++i) {
    const Cluster& cluster = study.job.topology().clusters[i];
    clusters.push_back({{"vendor", cluster.vendor},
                        {"label", cluster.label},
                        {"ranks", study.job.sites()[i].ranks},
                        {"border_ranks", study.job.sites()[i].borders},
                        {"sent_bytes", std::llround(study.links.borders[i].sent)},
                        {"received_bytes", std::llround(study.links.borders[i].received)}});
  }
  return clusters;
}

Json hostsJson(const Study& study) {
  Json hosts = Json::array();
  for (const Host& host : study.job.topology().hosts) {
    Json nics = Json::array();
    for (const Nic& nic : host.nics) {
      const LinkBytes::Duplex& bytes = study.links.nics[hosts.size()][nics.size()];
      nics.push_back({{"name", nic.name},
                      {"network", nic.network},
                      {"gbps", nic.speed > 0 ? Json(nic.speed * 8 / 1e9) : Json()},
                      {"sent_bytes", std::llround(bytes.sent)},
                      {"received_bytes", std::llround(bytes.received)}});
    }
    hosts.push_back({{"name", host.name}, {"ranks", Json::array()}, {"nics", nics}});
  }
  for (Rank rank = 0; rank < study.job.size(); ++rank) {
    hosts[study.job.topology().ranks[rank].host]["ranks"].push_back(rank);
  }
  return hosts;
}

size_t largestChunk(const Study& study) {
  size_t largest = 0;
  for (const Plan& plan : study.plans) {
    for (const Loop& loop : plan.loops) {
      for (const Step& step : loop.steps) largest = std::max(largest, std::min(step.chunk, step.bytes));
    }
  }
  return largest;
}

Json transferJson(const Topology& topology, Rank from, const Transfer& transfer) {
  Json rails = Json::array();
  if (!topology.sameHost(from, transfer.to)) {
    for (const Rail& rail : railsBetween(topology, from, transfer.to)) rails.push_back({rail.from, rail.to});
  }
  return {
      {"from", from}, {"to", transfer.to}, {"bytes", transfer.bytes}, {"native", transfer.native}, {"rails", rails}};
}

}  // namespace

Json toJson(const Study& study) {
  const Job& job = study.job;
  const Signature signature = study.calls[0].signature;
  const auto worst = study.links.bottleneck(job.topology());
  return {{"version", 1},
          {"collective", checking::infoOf(study.asked.kind).name},
          {"count", study.asked.count},
          {"type", dataTypes[signature.type()].name},
          {"op", study.calls[0].reduces() ? Json(opNames[signature.op()]) : Json()},
          {"root", checking::infoOf(study.asked.kind).rooted ? Json(signature.root()) : Json()},
          {"ranks", job.size()},
          {"algorithm", study.algorithm},
          {"bound_seconds", worst ? Json(worst->seconds) : Json()},
          {"busiest_nic", worst ? Json{{"host", worst->host}, {"nic", worst->nic}} : Json()},
          {"rounds", study.bounds.rounds},
          {"fan_in", study.bounds.fanIn},
          {"network_fan_in", study.bounds.networkFanIn},
          {"chunk_bytes", largestChunk(study)},
          {"budget_bytes", job.settings().bufferSize},
          {"between_clusters_bytes", study.links.betweenClusters},
          {"least_between_clusters_bytes", leastBetweenClusters(job, study.calls)},
          {"shared_memory_bytes", study.links.sharedMemory},
          {"unrouted_bytes", study.links.unrouted},
          {"clusters", clustersJson(study)},
          {"hosts", hostsJson(study)}};
}

Json toPicture(const Study& study) {
  std::map<size_t, Json> phases;
  for (Rank rank = 0; rank < study.job.size() && study.job.size() <= mostRanksDrawn; ++rank) {
    const Plan& plan = study.plans[rank];
    // A sliding window has no phases. It is drawn as it would move if every transfer took the same time.
    const bool slides = plan.concurrency && !plan.concurrency->phased;
    size_t sent = 0;
    for (const Transfer& transfer : transfersOf(study.job, plan, rank)) {
      phases[slides ? sent++ / plan.concurrency->window : transfer.loop].push_back(
          transferJson(study.job.topology(), rank, transfer));
    }
  }
  Json picture = toJson(study);
  picture["most_ranks_drawn"] = mostRanksDrawn;
  picture["phases"] = Json::array();
  for (auto& phase : phases) picture["phases"].push_back(std::move(phase.second));
  return picture;
}

}  // namespace hetccl::planning
