#include "diagnosis/record_file.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hetccl {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Snapshot::Lane, lane, begun, ended, queued)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Snapshot::Wait, lane, sequence, call, seconds, reached, peers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Snapshot::Call, lane, sequence, call, bytes, waited)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Snapshot, communicator, rank, size, name, process, thread, time, lastCall, lanes,
                                   waits, calls, linkSpeed, tcpBytes, retransmissions)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Record, occasion, self, others)

namespace {

constexpr const char* versionKey = "hetcclRecord";

std::string dumped(const nlohmann::json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// Stops the parser at once.
bool checkRecordDepth(int depth, nlohmann::json::parse_event_t, nlohmann::json&) {
  constexpr int deepest = 8;
  if (depth > deepest) throw Error(hetcclInvalidArgument, "it is nested too deeply to be a record");
  return true;
}

}  // namespace

std::string quotedForJson(const std::string& text) { return dumped(text); }

std::string toJson(const Record& record) {
  nlohmann::json json = record;
  json[versionKey] = Record::version;
  return dumped(json);
}

Record parseRecord(std::string_view text) try {
  const auto json = nlohmann::json::parse(text, checkRecordDepth);
  if (!json.contains(versionKey)) throw Error(hetcclInvalidArgument, "it is not a record of hetccl's");
  if (json[versionKey] != Record::version) {
    throw Error(hetcclInvalidArgument, "its format is not version {}, which this hetccl reads", Record::version);
  }
  auto record = json.get<Record>();
  const Snapshot& self = record.self;
  if (self.size > maxRanks || self.rank < 0 || self.rank >= self.size) {
    throw Error(hetcclInvalidArgument, "it is of rank {} of {}", self.rank, self.size);
  }
  return record;
} catch (const nlohmann::json::exception& error) {
  throw Error(hetcclInvalidArgument, "{}", std::string_view(error.what()).substr(0, 300));
}

Record loadRecord(const std::filesystem::path& file) try {
  return parseRecord(readFile(file, Record::mostMiB));
} catch (const std::exception& error) {
  throw Error(hetcclInvalidArgument, "{}: {}", file.string(), error.what());
}

}  // namespace hetccl
