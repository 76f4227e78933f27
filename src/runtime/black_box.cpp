#include "runtime/black_box.hpp"

#include "base/interfaces.hpp"
#include "base/text.hpp"
#include "diagnosis/record_file.hpp"

namespace hetccl {
namespace {

/// Containers on one machine reuse process ids, so the board's address in memory helps out.
std::string processLabel(const Board& board) {
  const std::string identity = fmt::format("{} {}", machineIdentity(), static_cast<const void*>(&board));
  return fmt::format("{}-{:x}", ::getpid(), std::hash<std::string>()(identity));
}

double linkSpeedOf(const Job& job, Rank rank) {
  if (!job.networked()) return 0;
  const Topology& topology = job.topology();
  double speed = 0;
  for (const int nic : topology.ranks[rank].nics) speed += topology.hostOf(rank).nics[nic].speed;
  return speed > 0 ? speed : assumedSpeed;
}

}  // namespace

BlackBox::BlackBox(const Job& job, Rank rank, const std::string& communicator)
    : recorder_(std::make_shared<Recorder>(Snapshot{.communicator = communicator,
                                                    .rank = rank,
                                                    .size = job.size(),
                                                    .name = job.topology().describe(rank),
                                                    .process = processLabel(board_),
                                                    .linkSpeed = linkSpeedOf(job, rank)})),
      tracer_(job.settings().trace ? std::make_unique<Tracer>() : nullptr),
      folder_(job.settings().records) {
  board_.enlist(recorder_);
}

std::string BlackBox::writeRecord(const std::string& occasion) {
  const double toWall = Seconds(std::chrono::system_clock::now().time_since_epoch()).count() - Recorder::now();
  Snapshots others = board_.known();
  Record record{occasion, recorder_->snapshot(true)};
  record.self.time += toWall;
  others.erase({record.self.communicator, record.self.rank});
  for (auto& [key, other] : others) record.others.emplace_back(std::move(other)).time += toWall;
  std::string json = toJson(record);
  store("record", json);
  return json;
}

void BlackBox::writeTrace() {
  if (tracer_) store("trace", tracer_->toJson(recorder_->identity().rank, recorder_->identity().name));
}

void BlackBox::store(std::string_view kind, std::string_view text) {
  if (lowerCase(folder_) == "off") return;
  const Snapshot& self = recorder_->identity();
  try {
    const auto file = storeFile(folder_, fmt::format("{}-{}-{}.json", kind, self.communicator, self.rank), text);
    log(self.rank == 0 ? LogLevel::warning : LogLevel::info, "rank {}: wrote {} for {}", self.rank, file.string(),
        kind == "trace" ? "Perfetto" : "hetccl report");
  } catch (const std::exception& error) {
    log(LogLevel::warning, "rank {}: cannot write its {} (HETCCL_RECORDS): {}", self.rank, kind, error.what());
  }
}

/// An error from below the engine knows neither its call nor, often, its rank.
Error BlackBox::failing(const Error& error) {
  std::string text = error.what();
  const bool namesCall = text.find(" #") != std::string::npos;
  if (text.find("rank ") == std::string::npos) text = fmt::format("{}: {}", recorder_->identity().name, text);
  if (const std::string call = recorder_->whereabouts(); !namesCall && !call.empty()) text = call + ": " + text;
  writeRecord(text);
  return {error.code(), "{}", text};
}

}  // namespace hetccl
