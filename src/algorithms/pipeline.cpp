#include "algorithms/pipeline.hpp"

#include <algorithm>
#include <tuple>

#include "algorithms/chunks.hpp"

namespace hetccl {
namespace {

/// More messages than this in one round of a rank would only make each of them small.
constexpr size_t poolMessages = 128;

class BatchSteps final : public FlowSteps {
public:
  BatchSteps(PlanBuilder& plan, size_t skew) : plan_(plan), skew_(skew) {}

  void startFlow(size_t bytes, size_t rounds) {
    bytes_ = bytes;
    chunk_ = roundUp(divideUp(bytes, rounds), cacheLine);
  }

  void add(int time, int turn, Step step) override {
    step.bytes = bytes_;
    step.chunk = chunk_;
    steps_.push_back({time, turn, std::move(step)});
  }

  Operand scratch() override { return plan_.scratch(chunk_, skew_ + 1); }

  void finish() {
    std::stable_sort(steps_.begin(), steps_.end());
    int batch = 0;
    for (size_t i = 0; i < steps_.size(); ++i) {
      Timed& timed = steps_[i];
      if (i > 0 && steps_[i - 1] < timed) ++batch;
      if (timed.step.native) timed.step.native->batch = batch;
      timed.step.delay = (timed.time - steps_.front().time) * skew_;
      plan_.add(std::move(timed.step));
    }
  }

private:
  struct Timed {
    int time;
    int turn;
    Step step;

    bool operator<(const Timed& other) const { return std::tie(time, turn) < std::tie(other.time, other.turn); }
  };

  PlanBuilder& plan_;
  size_t skew_;
  size_t bytes_ = 0;
  size_t chunk_ = 0;
  std::vector<Timed> steps_;
};

}  // namespace

void Load::add(Use& use, size_t bytes, Use& busiest) {
  busiest.bytes = std::max(busiest.bytes, use.bytes += bytes);
  busiest.messages = std::max(busiest.messages, ++use.messages);
}

void Load::transfer(Rank from, Rank to, size_t bytes, bool isReply) {
  if (job_.sharesMemory(from, to)) return add(rings_[uint64_t{maxRanks} * from + to], isReply ? 0 : bytes, busiestRing);
  add(sent_[from], bytes, busiestPool);
  add(received_[to], bytes, busiestPool);
}

Pipeline::Pipeline(const Job& job, std::shared_ptr<const Flows> flows)
    : flows_(std::move(flows)), skew_(job.settings().pipeline ? 1 : 0) {
  for (size_t batches = 1; rounds_.empty() || rounds_.back() == 0; batches *= 2) {
    if (batches >= 2 * std::max<size_t>(1, flows_->count())) {
      throw Error(hetcclInvalidUsage, "HETCCL_BUFFER_SIZE is too small for this call");
    }
    rounds_.clear();
    do {
      rounds_.push_back(roundsFor(job, rounds_.size(), batches));
    } while (rounds_.size() < batches && rounds_.back() != 0);
  }
}

size_t Pipeline::roundsFor(const Job& job, size_t batch, size_t batches) const {
  // A slot is held while its chunk makes one hop, or two if it is lent. One more round may be lost where a ring wraps.
  constexpr size_t roundsHeld = 4;
  Load load(job);
  size_t largest = 0;
  int hops = 1;
  for (size_t flow = batch; flow < flows_->count(); flow += batches) {
    hops = std::max(hops, flows_->measure(flow, load));
    largest = std::max(largest, flows_->bytes(flow));
    if (load.busiestRing.messages * roundsHeld > Staging::ringMessages) return 0;
    if (load.busiestPool.messages > poolMessages) return 0;
  }

  const Staging& staging = job.staging();
  const size_t chunk = skew_ > 0 ? chunkFor(job, largest, hops, staging.chunk) : staging.chunk;
  size_t rounds = std::max<size_t>(1, divideUp(largest, chunk));
  for (const auto& [use, room] :
       {std::pair(load.busiestRing, staging.ring / roundsHeld), std::pair(load.busiestPool, staging.pool / roundsHeld),
        std::pair(load.busiestScratch, staging.scratch / 2)}) {
    if (use.bytes == 0) continue;
    const size_t padding = use.messages * cacheLine;
    if (2 * padding > room) return 0;
    rounds = std::max(rounds, divideUp(use.bytes, room - padding));
  }
  return rounds;
}

void Pipeline::addTo(PlanBuilder& plan, Rank self) const {
  std::vector<std::vector<size_t>> batches(rounds_.size());
  for (const size_t flow : flows_->passing(self)) batches[flow % batches.size()].push_back(flow);
  for (size_t batch = 0; batch < batches.size(); ++batch) {
    plan.phase().releaseScratch();
    BatchSteps steps(plan, skew_);
    for (const size_t flow : batches[batch]) {
      steps.startFlow(flows_->bytes(flow), rounds_[batch]);
      flows_->emit(flow, self, steps);
    }
    steps.finish();
  }
}

}  // namespace hetccl
