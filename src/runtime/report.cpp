#include "runtime/report.hpp"

#include <nlohmann/json.hpp>

#include "topology/file.hpp"

namespace hetccl {
namespace {

nlohmann::ordered_json pathsOf(const Channels& channels) {
  auto paths = nlohmann::ordered_json::array();
  for (Rank peer = 0; peer < channels.job.size(); ++peer) {
    if (peer != channels.self) paths.push_back({{"peer", peer}, {"path", channels.describePath(peer)}});
  }
  return paths;
}

nlohmann::ordered_json countersOf(const Channels& channels) {
  const Counters& ours = channels.counters;
  const Network::Counters network = channels.network != nullptr ? channels.network->counters() : Network::Counters{};
  return {{"hostStagedBytes", ours.hostStaged.get()},
          {"deviceStagedBytes", ours.deviceStaged.get()},
          {"unstagedBytes", ours.unstaged.get()},
          {"peakStagedBytes", ours.peakStaged.get()},
          {"peakFanIn", ours.peakFanIn.get()},
          {"peakNetworkSenders", network.peakSenders},
          {"peakGrantedBytes", network.peakGrantedBytes},
          {"creditWaitSeconds", network.creditWait.count()},
          {"retransmissions", network.retransmissions},
          {"tcpBytes", network.tcpBytes},
          {"verbsBytes", network.verbsBytes}};
}

std::string recordOf(const Channels& channels, BlackBox& box) {
  if (channels.network != nullptr) {
    const Network::Counters counters = channels.network->counters();
    box.recorder().noteNetwork(counters.tcpBytes, counters.retransmissions);
  }
  box.writeTrace();
  return box.writeRecord("");
}

}  // namespace

std::string report(Communicator& communicator, std::string_view topic) {
  const Channels& channels = communicator.channels();
  if (topic == "record") return recordOf(channels, communicator.blackBox());
  if (topic == "topology") return toJson(channels.job.topology());
  if (topic == "paths") return pathsOf(channels).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  if (topic == "counters") return countersOf(channels).dump();
  throw Error(hetcclInvalidArgument, "topic is '{}', not one of topology, paths, counters and record", topic);
}

}  // namespace hetccl
