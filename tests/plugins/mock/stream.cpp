#include "plugins/mock/stream.hpp"

#include <optional>

#include "base/backoff.hpp"
#include "base/error.hpp"
#include "device/host_plugin.hpp"
#include "device/program.hpp"

namespace hetccl::mock {
namespace {

struct LaneRun {
  std::span<const Step> left;
  std::optional<GroupRun> group;

  /// Says whether anything happened.
  bool advance() {
    if (left.empty() || !mayStart(left.front().command)) return false;
    const Step& step = left.front();
    if (!step.group.empty()) {
      if (!group) group.emplace(step.group);
      const bool advanced = group->advance();
      if (!group->ended()) return advanced;
      group.reset();
    }
    if (step.rowKernel) step.rowKernel();
    hetcclCommand command = step.command;
    command.work.inputs = step.inputs.data();
    command.work.outputs = step.outputs.data();
    runOnHost(command);
    left = left.subspan(1);
    return true;
  }
};

void runJob(const Job& job, const std::stop_token& stop) {
  std::vector<LaneRun> lanes;
  for (const auto& steps : job.lanes) lanes.push_back({steps});
  Backoff backoff(0);
  for (bool ended = false; !ended && !stop.stop_requested();) {
    ended = true;
    bool advanced = false;
    for (LaneRun& lane : lanes) {
      advanced |= lane.advance();
      ended &= lane.left.empty();
    }
    advanced ? backoff.reset() : backoff.pause();
  }
}

}  // namespace

void Stream::enqueue(std::shared_ptr<const Job> job) {
  const std::lock_guard lock(mutex_);
  if (capture_) return capture_->jobs.push_back(std::move(job));
  jobs_.push_back(std::move(job));
  filled_.notify_one();
}

bool Stream::idle() {
  if (captureId() != 0) throw Error(hetcclInvalidUsage, "the stream is being captured");
  return empty();
}

bool Stream::empty() {
  const std::lock_guard lock(mutex_);
  return jobs_.empty();
}

void Stream::beginCapture() {
  static std::atomic<uint64_t> captures = 0;  // Orders nothing.
  const std::lock_guard lock(mutex_);
  capture_ = std::make_unique<Graph>(Graph{++captures});
}

std::unique_ptr<Graph> Stream::endCapture() {
  const std::lock_guard lock(mutex_);
  return std::move(capture_);
}

uint64_t Stream::captureId() {
  const std::lock_guard lock(mutex_);
  return capture_ ? capture_->id : 0;
}

void Stream::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (filled_.wait(lock, stop, [&] { return !jobs_.empty(); })) {
    auto job = std::move(jobs_.front());
    lock.unlock();
    runJob(*job, stop);
    job.reset();
    lock.lock();
    jobs_.pop_front();
  }
}

void beginCapture(hetcclStream_t stream) { static_cast<Stream*>(stream)->beginCapture(); }

Graph* endCapture(hetcclStream_t stream) { return static_cast<Stream*>(stream)->endCapture().release(); }

void replay(const Graph* graph, hetcclStream_t stream) {
  for (const auto& job : graph->jobs) static_cast<Stream*>(stream)->enqueue(job);
}

void destroy(Graph* graph) { delete graph; }

}  // namespace hetccl::mock
