#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/settings.hpp"
#include "commands.hpp"
#include "common/files.hpp"
#include "diagnosis/review.hpp"

namespace hetccl {
namespace {

struct ReportArguments {
  std::vector<std::string> paths;
  bool json = false;
};

std::vector<Record> loadRecords(const std::vector<std::string>& paths) {
  std::vector<Record> records;
  for (const std::string& path : paths) {
    if (!std::filesystem::is_directory(path)) {
      records.push_back(loadRecord(path));
      continue;
    }
    for (const auto& entry : std::filesystem::recursive_directory_iterator(path)) {
      const std::string name = entry.path().filename();
      if (name.starts_with("record-") && name.ends_with(".json")) records.push_back(loadRecord(entry.path()));
    }
  }
  if (records.empty()) throw Error(hetcclInvalidArgument, "there is no record-*.json in {}", fmt::join(paths, ", "));
  return records;
}

/// The folder that jobs write to by themselves also has the records of earlier ones.
std::vector<Review> reviewNewest() {
  constexpr double sameJobSeconds = 60;
  const std::string folder = recordsFolder(Settings::fromEnvironment().records);
  if (!std::filesystem::is_directory(folder)) throw Error(hetcclInvalidArgument, "no rank has written to {}", folder);
  std::vector<Review> reviews = review(loadRecords({folder}));
  std::erase_if(reviews,
                [newest = reviews.back().time](const Review& each) { return each.time < newest - sameJobSeconds; });
  return reviews;
}

/// A record's text must not steer the terminal.
void printReportLine(std::string_view label, std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, ' ');
  fmt::print("{:<14}{}\n", label, text);
}

void printReview(const Review& each) {
  printReportLine("communicator", fmt::format("{}, {} ranks", each.communicator, each.size));
  if (!each.missing.empty()) printReportLine("no record of", fmt::format("rank {}", fmt::join(each.missing, ", ")));
  if (!each.occasion.empty()) printReportLine("first message", each.occasion);
  printReportLine("verdict", std::string(verdictNames[static_cast<size_t>(each.finding.verdict)]));
  printReportLine("because", each.finding.text);
}

void runReport(const ReportArguments& typed) {
  const std::vector<Review> reviews = typed.paths.empty() ? reviewNewest() : review(loadRecords(typed.paths));
  auto json = nlohmann::ordered_json::array();
  for (const Review& each : reviews) {
    if (!typed.json && &each != reviews.data()) fmt::print("\n");
    if (!typed.json) printReview(each);
    json.push_back({{"communicator", each.communicator},
                    {"ranks", each.size},
                    {"missing", each.missing},
                    {"message", each.occasion},
                    {"verdict", verdictNames[static_cast<size_t>(each.finding.verdict)]},
                    {"because", each.finding.text}});
  }
  if (typed.json) fmt::print("{}", jsonText(json));
}

}  // namespace

void addReportCommand(CLI::App& app) {
  CLI::App* command = app.add_subcommand("report", "Merge the ranks' flight records, and say what held the job up");
  const auto typed = std::make_shared<ReportArguments>();
  command->add_option("paths", typed->paths, "Records, or folders of them (default: the newest job's on this machine)");
  command->add_flag("--json", typed->json, "Write JSON");
  command->callback([typed] { runReport(*typed); });
}

}  // namespace hetccl
