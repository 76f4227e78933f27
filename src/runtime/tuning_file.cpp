#include "runtime/tuning_file.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hetccl {
namespace {

constexpr std::string_view tuningFormat = "hetccl-tuning";
constexpr int tuningVersion = 1;

TuningFile parseTuning(const nlohmann::json& json) {
  if (json.value("format", "") != tuningFormat)
    throw Error(hetcclInvalidArgument, "its format is not {}", tuningFormat);
  if (const int version = json.at("version"); version != tuningVersion) {
    throw Error(hetcclInvalidArgument, "it has version {}, and this hetccl reads version {}", version, tuningVersion);
  }
  TuningFile file{json.at("ranks"), json.at("hosts")};
  for (const nlohmann::json& rule : json.at("alltoall")) {
    const nlohmann::json& bytes = rule.at("bytes");
    const size_t blockBytes = parseSize(bytes.is_string() ? bytes.get<std::string>() : bytes.dump());
    file.tuning.rules.push_back({blockBytes, parseSchedule(rule.at("schedule").get<std::string>())});
  }
  return file;
}

}  // namespace

Tuning TuningFile::tuningFor(const Topology& topology) const {
  if (ranks == topology.size() && hosts == std::ssize(topology.hosts)) return tuning;
  if (ranks > 0)
    log(LogLevel::info, "HETCCL_TUNING is for {} ranks on {} hosts, not for this communicator", ranks, hosts);
  return {};
}

std::string toJson(const TuningFile& file) {
  nlohmann::ordered_json json{
      {"format", tuningFormat}, {"version", tuningVersion}, {"ranks", file.ranks}, {"hosts", file.hosts}};
  json["alltoall"] = nlohmann::ordered_json::array();
  for (const Tuning::Rule& rule : file.tuning.rules) {
    json["alltoall"].push_back({{"bytes", rule.blockBytes}, {"schedule", toString(rule.schedule)}});
  }
  return json.dump(2) + "\n";
}

TuningFile loadTuning(const std::string& path) {
  try {
    return parseTuning(nlohmann::json::parse(readFile(path, /*mostMiB=*/1), nullptr, true, /*ignore_comments=*/true));
  } catch (const std::exception& cause) {
    throw Error(hetcclInvalidArgument, "HETCCL_TUNING: cannot use {}: {}", path, cause.what());
  }
}

}  // namespace hetccl
