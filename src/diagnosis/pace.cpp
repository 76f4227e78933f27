// In a call that all ranks make, the one that comes last waits least. What even that one waits is the transfer's own
// time, and what the others wait beyond it is that rank's lateness. So no clocks are compared.

#include <fmt/core.h>

#include <algorithm>

#include "diagnosis/verdict.hpp"

namespace hetccl {
namespace {

constexpr double noticeableSeconds = 0.1;
/// A collective moves up to twice its buffer over a link, so this is a link at a quarter of its speed.
constexpr double congestedFactor = 8;
constexpr double segmentBytes = 1448;
constexpr double congestedLoss = 0.01;
constexpr uint64_t noticeableLosses = 20;

struct Pace {
  std::map<Rank, double> lateness;
  double transfer = 0;
  double bytes = 0;
  size_t calls = 0;
};

Pace measurePace(const std::vector<const Snapshot*>& ranks) {
  struct Part {
    Rank rank;
    const Snapshot::Call* call;
  };
  std::map<std::tuple<Rank, Rank, uint32_t>, std::vector<Part>> partsByCall;  // By sender, receiver and number.
  for (const Snapshot* rank : ranks) {
    for (const Snapshot::Call& call : rank->calls) {
      const Rank peer = call.lane <= 0 ? -1 : (call.lane - 1) / 2;
      const Rank self = call.lane <= 0 ? -1 : rank->rank;
      const bool sends = isSendLane(call.lane);
      partsByCall[{sends ? self : peer, sends ? peer : self, call.sequence}].push_back({rank->rank, &call});
    }
  }
  Pace pace;
  for (const auto& [key, parts] : partsByCall) {
    if (parts.size() < 2 || (std::get<0>(key) < 0 && parts.size() < ranks.size())) continue;
    const auto [least, most] = std::ranges::minmax(parts, {}, [](const Part& part) { return part.call->waited; });
    pace.lateness[least.rank] += most.call->waited - least.call->waited;
    ++pace.calls;
    if (least.call->bytes == 0) continue;
    pace.transfer += least.call->waited;
    pace.bytes += static_cast<double>(least.call->bytes);
  }
  return pace;
}

Finding findLosses(const std::vector<const Snapshot*>& ranks) {
  for (const Snapshot* rank : ranks) {
    const double lost = static_cast<double>(rank->retransmissions) * segmentBytes;
    if (rank->retransmissions < noticeableLosses || lost < congestedLoss * static_cast<double>(rank->tcpBytes))
      continue;
    return {Verdict::congestion, fmt::format("{} sent {} TCP segments again, for {} bytes of data", rank->name,
                                             rank->retransmissions, rank->tcpBytes)};
  }
  return {Verdict::none, "no call stands still, and no rank or link held up the recent ones"};
}

}  // namespace

Finding explainPace(const std::vector<const Snapshot*>& ranks) {
  Pace pace = measurePace(ranks);
  double allLateness = 0;
  double linkSpeed = 0;
  const Snapshot* latest = nullptr;
  for (const Snapshot* rank : ranks) {
    allLateness += pace.lateness[rank->rank];
    if (latest == nullptr || pace.lateness[rank->rank] > pace.lateness[latest->rank]) latest = rank;
    if (rank->linkSpeed > 0 && (linkSpeed == 0 || rank->linkSpeed < linkSpeed)) linkSpeed = rank->linkSpeed;
  }
  const double late = latest == nullptr ? 0 : pace.lateness[latest->rank];
  if (late > std::max(noticeableSeconds, pace.transfer) && late > allLateness * 2 / 3) {
    return {Verdict::slowRank, fmt::format("{} kept the others waiting for {:.2f} s in the last {} calls", latest->name,
                                           late, pace.calls)};
  }
  if (linkSpeed > 0 && pace.transfer > std::max(noticeableSeconds, congestedFactor * pace.bytes / linkSpeed)) {
    return {Verdict::congestion,
            fmt::format("with every rank in the call, {:.1f} MB took {:.2f} s, on links of {:.0f} MB/s",
                        pace.bytes / 1e6, pace.transfer, linkSpeed / 1e6)};
  }
  return findLosses(ranks);
}

}  // namespace hetccl
