#include "runtime/submission.hpp"

#include <algorithm>
#include <future>

namespace hetccl {
namespace {

using DropToken = std::shared_ptr<std::atomic<bool>>;

/// A graph may outlive its communicators, so it holds only this.
void noteGraphDropped(void* context) {
  const std::unique_ptr<DropToken> token(static_cast<DropToken*>(context));
  (*token)->store(true, std::memory_order_release);
}

}  // namespace

void Submission::submit(const std::vector<Request>& requests) {
  prepare(requests);
  // The proxy gets each operation before its device does, because enqueueing may block until it has made progress.
  driven_.clear();
  for (const Request& request : requests) {
    Communicator* communicator = request.communicator;
    const auto onStream = [&](const Request& other) {
      return other.communicator == communicator && !communicator->blocks(other);
    };
    const bool known = std::ranges::find(driven_, communicator) != driven_.end();
    if (known || !communicator->blocks(request) || !communicator->proxyIdle()) continue;
    if (streamCount_ == 0 || std::ranges::none_of(requests, onStream)) driven_.push_back(communicator);
  }
  for (size_t i = 0; i < requests.size(); ++i) {
    Communicator* communicator = requests[i].communicator;
    const bool driven = std::ranges::find(driven_, communicator) != driven_.end();
    Recorder& recorder = communicator->blackBox().recorder();
    recorder.noteCaller();
    if (operations_[i]->capture == 0) recorder.queue(requests[i].lane());
    driven ? communicator->engine().add(*operations_[i]) : communicator->proxy().submit(*operations_[i]);
  }
  launchAndWait(requests);
}

Submission::Stream& Submission::streamOf(const Request& request) {
  Device* device = request.communicator->device().get();
  for (size_t i = 0; i < streamCount_; ++i) {
    if (streams_[i].device == device && streams_[i].stream == request.stream) return streams_[i];
  }
  Stream& stream = streamCount_ < streams_.size() ? streams_[streamCount_] : streams_.emplace_back();
  ++streamCount_;
  stream.device = device;
  stream.stream = request.stream;
  stream.entries.clear();
  return stream;
}

void Submission::prepare(const std::vector<Request>& requests) {
  operations_.clear();
  streamCount_ = 0;
  try {
    for (const Request& request : requests) {
      ProgramBuilder::Entry entry = request.communicator->prepare(request);
      operations_.push_back(entry.operation);
      if (!request.communicator->blocks(request)) streamOf(request).entries.push_back(std::move(entry));
    }
    for (Stream& stream : std::span(streams_).first(streamCount_)) {
      stream.programs = stream.builder.build(stream.entries);
      if (!isPerThreadStream(stream.stream) || launchesHere(stream)) continue;
      throw Error(hetcclInvalidUsage, "a group that uses the per-thread default stream can use no other stream");
    }
  } catch (...) {
    for (size_t i = 0; i < operations_.size(); ++i) requests[i].communicator->recycle(*operations_[i]);
    throw;
  }
  for (Stream& stream : std::span(streams_).first(streamCount_)) {
    if (stream.entries[0].operation->capture == 0) continue;
    const auto token = std::make_shared<std::atomic<bool>>(false);
    for (const ProgramBuilder::Entry& entry : stream.entries) entry.operation->dropped = token;
    stream.programs.front().release = noteGraphDropped;
    stream.programs.front().releaseContext = new DropToken(token);
  }
}

void Submission::launch(Stream& stream) {
  try {
    for (const hetcclProgram& program : stream.programs) stream.device->launch(program, stream.stream);
  } catch (...) {
    for (const ProgramBuilder::Entry& entry : stream.entries) entry.operation->unlaunched = true;
    throw;
  }
}

/// A launch that blocks must not keep the group's other calls from the progress that it waits for. One that runs the
/// whole program also needs this thread free, to release it after a failure.
bool Submission::launchesHere(const Stream& stream) const {
  const bool alone =
      streamCount_ == 1 && std::ranges::none_of(operations_, [](Operation* each) { return each->gateCount == 0; });
  return stream.device->isHost() || (alone && stream.device->info().launches != 0);
}

void Submission::launchAndWait(const std::vector<Request>& requests) {
  std::vector<std::future<void>> launches;
  std::optional<Error> error;
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      error = currentError();
      for (const Request& request : requests) request.communicator->fail(*error);
    }
  };
  for (Stream& stream : std::span(streams_).first(streamCount_)) {
    if (launchesHere(stream)) {
      attempt([&] { launch(stream); });
    } else {
      launches.push_back(std::async(std::launch::async, [&stream] { launch(stream); }));
    }
  }
  runBlocking(requests);
  for (std::future<void>& launched : launches) {
    while (launched.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
      for (const Request& request : requests) {
        if (request.communicator->failure().happened()) request.communicator->releaseStreams();
      }
    }
    attempt([&] { launched.get(); });
  }
  for (const Request& request : requests) {
    const bool waited = request.communicator->blocks(request) || !launches.empty();
    if (error || waited) request.communicator->failure().throwIfHappened();
  }
}

void Submission::runBlocking(const std::vector<Request>& requests) {
  const auto driven = [&](Communicator* communicator) {
    return std::ranges::find(driven_, communicator) != driven_.end();
  };
  Backoff backoff = requests[0].communicator->engine().backoff();
  for (size_t next = 0; next < requests.size();) {
    Communicator& communicator = *requests[next].communicator;
    if (!communicator.blocks(requests[next])) {
      ++next;
      continue;
    }
    if (operations_[next]->finished.load(std::memory_order_acquire)) {
      communicator.recycle(*operations_[next++]);
      continue;
    }
    bool moved = !driven(&communicator) && communicator.proxy().help();
    for (Communicator* each : driven_) moved |= each->engine().poll(ended_);
    for (Operation* operation : ended_) operation->finished.store(true, std::memory_order_relaxed);
    ended_.clear();
    if (moved) {
      backoff.reset();
      continue;
    }
    backoff.pause([&](Clock::duration limit) {
      for (Communicator* each : driven_) each->engine().watch();
      driven(&communicator) ? communicator.engine().sleep(limit) : std::this_thread::sleep_for(limit);
    });
  }
}

}  // namespace hetccl
