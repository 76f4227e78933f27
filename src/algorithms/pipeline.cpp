#include "algorithms/pipeline.hpp"

#include <algorithm>
#include <map>

#include "algorithms/chunks.hpp"
#include "base/error.hpp"

namespace hetccl {
namespace {

class BatchSteps final : public FlowSteps {
public:
  BatchSteps(PlanBuilder& plan, size_t skew) : plan_(plan), skew_(skew) {}

  void startFlow(size_t chunk) { chunk_ = chunk; }

  void add(int time, int turn, Step step) override {
    step.chunk = chunk_;
    steps_[{time, turn}].push_back(std::move(step));
  }

  Operand scratch() override { return plan_.scratch(chunk_, skew_ + 1); }

  void finish() {
    int nativeBatch = 0;
    for (auto& [when, steps] : steps_) {
      for (Step& step : steps) {
        if (step.native) step.native->batch = nativeBatch;
        step.delay = (when.first - steps_.begin()->first.first) * skew_;
        plan_.add(std::move(step));
      }
      ++nativeBatch;
    }
  }

private:
  PlanBuilder& plan_;
  size_t skew_;
  size_t chunk_ = 0;
  std::map<std::pair<int, int>, std::vector<Step>> steps_;  ///< By time and turn.
};

/// The number of chunks for each of some flows that run side by side, or 0 if no number will do.
size_t roundsFor(const Job& job, const Flows& flows, std::span<const size_t> batch) {
  // A slot is held while its chunk makes one hop, and a round may be lost where a ring wraps. The rest is slack.
  constexpr size_t roundsHeld = 4;
  // More messages than this in one round of a rank would only make each of them small.
  constexpr size_t poolMessages = 128;
  const Load load = flows.measure(batch);
  if (load.ring.messages * roundsHeld > Staging::ringMessages) return 0;
  if (load.pool.messages > poolMessages && batch.size() > 1) return 0;

  const Staging& staging = job.staging();
  size_t largest = 0;
  for (const size_t flow : batch) largest = std::max(largest, flows.bytes(flow));
  const size_t chunk = job.settings().pipeline ? chunkFor(job, largest, load.hops, staging.chunk) : staging.chunk;
  size_t rounds = std::max<size_t>(1, divideUp(largest, chunk));
  for (const auto& [use, room] :
       {std::pair(load.ring, staging.ring / roundsHeld), std::pair(load.pool, staging.pool / roundsHeld),
        std::pair(load.scratch, staging.scratch / 2)}) {
    if (use.bytes == 0) continue;
    const size_t padding = use.messages * cacheLine;
    if (2 * padding > room) return 0;
    rounds = std::max(rounds, divideUp(use.bytes, room - padding));
  }
  return rounds;
}

}  // namespace

Pipeline::Pipeline(const Job& job, std::shared_ptr<const Flows> flows)
    : flows_(std::move(flows)), skew_(job.settings().pipeline ? 1 : 0) {
  // 1, 2, 3, 5, 9, 17, ... With a power of two, all flows of a batch would start at the same seat of their hosts.
  for (size_t count = 1; !deal(job, count); count = std::min(std::max(count + 1, 2 * count - 1), flows_->count())) {
    if (count >= flows_->count()) {
      throw Error(hetcclInvalidUsage, "HETCCL_BUFFER_SIZE: {} bytes are too few for this call; double it",
                  job.settings().bufferSize);
    }
  }
}

bool Pipeline::deal(const Job& job, size_t count) {
  constexpr size_t sample = 256;  // A batch that is far too large shows it in its first flows.
  batches_.clear();
  while (batches_.size() < count) {
    Batch batch;
    for (size_t flow = batches_.size(); flow < flows_->count(); flow += count) batch.flows.push_back(flow);
    if (batch.flows.size() > sample && roundsFor(job, *flows_, std::span(batch.flows).first(sample)) == 0) return false;
    batch.rounds = roundsFor(job, *flows_, batch.flows);
    if (batch.rounds == 0) return false;
    batches_.push_back(std::move(batch));
  }
  return true;
}

void Pipeline::addTo(PlanBuilder& plan, Rank self) const {
  for (const Batch& batch : batches_) {
    plan.phase().releaseScratch();
    BatchSteps steps(plan, skew_);
    for (const size_t flow : batch.flows) {
      steps.startFlow(roundUp(divideUp(flows_->bytes(flow), batch.rounds), cacheLine));
      flows_->emit(flow, self, steps);
    }
    steps.finish();
  }
}

}  // namespace hetccl
