#include "diagnosis/review.hpp"

#include <algorithm>

namespace hetccl {
namespace {

/// A shorter wait is part of a call's pace.
constexpr double stallSeconds = 0.25;
constexpr size_t mostStalls = 16;

/// What the stalled rank knew goes first, since the other records may be from after its error.
Snapshots knownTo(const Record& stalled, const std::vector<Record>& records) {
  Snapshots known;
  for (const Record& record : records) {
    known.add(record.self);
    for (const Snapshot& other : record.others) known.add(other);
  }
  for (const Snapshot& other : stalled.others) known[{other.communicator, other.rank}] = other;
  known[{stalled.self.communicator, stalled.self.rank}] = stalled.self;
  return known;
}

/// Of the longest stalls, that whose verdict says most: a call at the head of a line cannot see those behind it.
Finding judge(const std::vector<const Record*>& ranks, const std::vector<Record>& records) {
  std::multimap<double, std::pair<const Record*, const Snapshot::Wait*>, std::greater<>> stalls;
  std::vector<const Snapshot*> snapshots;
  for (const Record* record : ranks) {
    snapshots.push_back(&record->self);
    for (const Snapshot::Wait& wait : record->self.waits) {
      if (wait.reached && wait.seconds >= stallSeconds) stalls.emplace(wait.seconds, std::pair(record, &wait));
    }
  }
  if (stalls.empty()) return explainPace(snapshots);
  while (stalls.size() > mostStalls) stalls.erase(std::prev(stalls.end()));
  Finding best;
  for (const auto& [seconds, stall] : stalls) {
    const auto [record, wait] = stall;
    Finding finding = explainStall(knownTo(*record, records), record->self, *wait);
    if (best.text.empty() || finding.verdict > best.verdict) best = std::move(finding);
  }
  return best;
}

}  // namespace

std::vector<Review> review(const std::vector<Record>& records) {
  std::map<std::string, std::map<Rank, const Record*>> newest;
  for (const Record& record : records) {
    const Record*& kept = newest[record.self.communicator][record.self.rank];
    if (kept == nullptr || kept->self.time < record.self.time) kept = &record;
  }
  std::vector<Review> reviews;
  for (const auto& [communicator, byRank] : newest) {
    std::vector<const Record*> ranks;
    for (const auto& [rank, record] : byRank) ranks.push_back(record);
    std::ranges::stable_sort(ranks, {}, [](const Record* record) { return record->self.time; });
    Review& made = reviews.emplace_back(Review{communicator, ranks.back()->self.size, ranks.back()->self.time});
    const auto first = std::ranges::find_if(ranks, [](const Record* record) { return !record->occasion.empty(); });
    if (first != ranks.end()) made.occasion = (*first)->occasion;
    for (Rank rank = 0; rank < made.size; ++rank) {
      if (!byRank.contains(rank)) made.missing.push_back(rank);
    }
    made.finding = judge(ranks, records);
  }
  std::ranges::stable_sort(reviews, {}, &Review::time);
  return reviews;
}

}  // namespace hetccl
