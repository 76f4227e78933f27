#include "plan/verifier.hpp"

#include <algorithm>

#include "plan/rules.hpp"
#include "plan/simulation.hpp"

namespace hetccl {
namespace {

/// A part of an output, and what belongs there.
struct Expectation {
  size_t offset;
  Run run;
};

/// From the definitions of the collectives, with no regard to any algorithm.
std::vector<Expectation> expectations(std::span<const Call> calls, Rank rank, int size, Run everybody) {
  const auto callOf = [&](Rank of) -> const Call& { return calls[calls.size() == 1 ? 0 : of]; };
  const Call& call = callOf(rank);
  const Collective collective = call.collective();
  const size_t bytes = buffersOf(call, rank, size).outputBytes;
  if (bytes == 0) return {};
  if (call.reduces()) {
    const bool whole = collective == Collective::allReduce || collective == Collective::reduce;
    everybody.bytes = bytes;
    everybody.source = whole ? 0 : call.share(rank).offset;
    return {{0, everybody}};
  }
  if (collective == Collective::broadcast) return {{0, Run::ofInput(call.root(), 0, bytes)}};
  if (collective == Collective::scatter) return {{0, Run::ofInput(call.root(), call.share(rank).offset, bytes)}};

  const bool personal = collective == Collective::alltoAll || collective == Collective::alltoAllV;
  std::vector<Expectation> blocks;
  for (Rank from = 0; from < size; ++from) {
    const Extent block = call.receiveBlock(from);
    blocks.push_back(
        {block.offset, Run::ofInput(from, personal ? callOf(from).sendBlock(rank).offset : 0, block.bytes)});
  }
  return blocks;
}

void checkOutput(const Simulation& simulation, Rank rank, const std::vector<Expectation>& expected) {
  size_t total = 0;
  for (const auto& [start, want] : expected) {
    size_t done = 0;
    for (const Run& got : simulation.output(rank, {start, want.bytes})) {
      const char* fault = got.contributions < want.contributions  ? "lacks contributions"
                          : got.contributors != want.contributors ? "has the wrong contributions"
                          : got.source != want.source + done      ? "has the wrong elements"
                          : got.finished != want.finished         ? "is not marked as final"
                                                                  : nullptr;
      if (fault != nullptr)
        throw Error(hetcclInternalError, "the output of rank {} {} at byte {}", rank, fault, start + done);
      done += got.bytes;
    }
    total += want.bytes;
  }
  if (simulation.bytesWritten(rank) != total) {
    throw Error(hetcclInternalError, "rank {} does not write each byte of its output exactly once", rank);
  }
}

}  // namespace

Bounds verify(const Job& job, std::span<const Call> calls, std::span<const Plan> plans, bool inPlace) {
  Bounds bounds;
  Run everybody{.contributions = job.size(), .finished = true};
  for (Rank rank = 0; rank < job.size(); ++rank) {
    everybody.contributors += Run::ofInput(rank, 0, 0).contributors;
    try {
      const Bounds own = checkRules(job, calls[calls.size() == 1 ? 0 : rank], plans[rank], rank);
      bounds = {std::max(bounds.fanIn, own.fanIn), std::max(bounds.networkFanIn, own.networkFanIn),
                std::max(bounds.rounds, own.rounds)};
    } catch (const Error& fault) {
      throw Error(fault.code(), "the plan of rank {} is wrong: {}", rank, fault.what());
    }
  }

  Simulation simulation(job, calls, plans, inPlace);
  simulation.run();
  for (Rank rank = 0; rank < job.size(); ++rank)
    checkOutput(simulation, rank, expectations(calls, rank, job.size(), everybody));
  if (calls[0].collective() != Collective::allReduce) return bounds;

  const Extent whole{0, calls[0].bytes()};
  const Symbols first = simulation.output(0, whole);
  for (Rank rank = 1; rank < job.size(); ++rank) {
    if (simulation.output(rank, whole) != first)
      throw Error(hetcclInternalError, "ranks 0 and {} may get different bits", rank);
  }
  return bounds;
}

}  // namespace hetccl
