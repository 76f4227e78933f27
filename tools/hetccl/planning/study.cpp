#include "planning/study.hpp"

#include <algorithm>

#include "algorithms/algorithm.hpp"
#include "runtime/tuning_file.hpp"

namespace hetccl::planning {
namespace {

using checking::Kind;

/// The verifier moves a few million a second.
constexpr size_t mostChunks = 50'000'000;

Collective collectiveOf(Kind kind) {
  const std::string_view name = checking::infoOf(kind).name;
  if (kind == Kind::sendRecv || kind == Kind::pingPong) throw Error(hetcclInvalidArgument, "{} is no collective", name);
  return static_cast<Collective>(std::ranges::find(collectiveNames, name) - collectiveNames.begin());
}

std::vector<Extent> extentsOf(const std::vector<size_t>& offsets, const std::vector<size_t>& counts, size_t element) {
  std::vector<Extent> extents(counts.size());
  for (size_t i = 0; i < counts.size(); ++i) extents[i] = {offsets[i] * element, counts[i] * element};
  return extents;
}

std::vector<Call> callsOfRanks(const Job& job, const checking::Call& call) {
  requireVerifiable(call.kind, job.size());
  if (call.root >= job.size()) {
    throw Error(hetcclInvalidArgument, "the root is {}, but the last rank is {}", call.root, job.size() - 1);
  }
  std::vector<Call> calls(call.kind == Kind::alltoAllv ? job.size() : 1);
  for (Rank rank = 0; rank < std::ssize(calls); ++rank) calls[rank] = libraryCall(job, call, rank);
  return calls;
}

}  // namespace

Job jobFor(const Topology& topology, const Settings& settings) {
  const TuningFile tuning = settings.tuningFile.empty() ? TuningFile{} : loadTuning(settings.tuningFile);
  return {topology, settings, tuning.tuningFor(topology)};
}

Call libraryCall(const Job& job, const checking::Call& call, Rank rank) {
  const checking::KindInfo& kind = checking::infoOf(call.kind);
  Call made{Signature(collectiveOf(call.kind), call.counts.empty() && call.kind != Kind::barrier ? call.count : 0,
                      call.type, kind.reduces ? call.op : hetcclSum, kind.rooted ? call.root : 0)};
  if (call.counts.empty()) return made;

  const size_t element = sizeOf(call.type);
  const checking::Part part(call, rank, job.size());
  const std::vector<Extent> sends = extentsOf(part.sendOffsets, part.sendCounts, element);
  const std::vector<Extent> receives = extentsOf(part.recvOffsets, part.recvCounts, element);
  if (call.kind != Kind::alltoAllv) {
    made.shares = kind.reduces ? sends : receives;
    return made;
  }
  made.sends = sends;
  made.receives = receives;
  if (needsCountMatrix(job)) {
    for (const size_t count : call.counts) made.matrix.push_back(count * element);
  }
  return made;
}

void requireVerifiable(Kind kind, int ranks) {
  // The work grows with the square of the ranks, and for a relayed alltoAllV with their cube.
  const int most = kind == Kind::alltoAllv ? 256 : 1024;
  if (ranks <= most) return;
  throw Error(hetcclInvalidArgument, "the topology has {} ranks, and the limit for verifying {} is {}", ranks,
              checking::infoOf(kind).name, most);
}

Study::Study(const Job& job, const checking::Call& asked)
    : job(job),
      asked(asked),
      calls(callsOfRanks(job, asked)),
      plans(makePlans()),
      bounds(verify(job, calls, plans, /*inPlace=*/false)),
      links(job, plans) {}

std::vector<Plan> Study::makePlans() {
  std::vector<Plan> made;
  Algorithm chosen;
  size_t chunks = 0;
  for (Rank rank = 0; rank < job.size(); ++rank) {
    if (rank < std::ssize(calls)) chosen = chooseAlgorithm(job, calls[rank]);
    for (const Loop& loop : made.emplace_back(chosen.planFor(rank)).loops) {
      for (const Step& step : loop.steps) chunks += step.chunks;
    }
    if (chunks > mostChunks) {
      throw Error(hetcclInvalidArgument, "the plans move more chunks than the {} that can be verified: lower --size",
                  mostChunks);
    }
  }
  algorithm = chosen.name;
  return made;
}

}  // namespace hetccl::planning
