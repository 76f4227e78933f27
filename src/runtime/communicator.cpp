// How a communicator begins and ends. calls.cpp and blocking_calls.cpp have what it does in between.

#include "runtime/communicator.hpp"

#include "base/thread.hpp"

namespace hetccl {
namespace {

using namespace std::chrono_literals;

/// Counts a thread in, for as long as the result lives.
auto countIn(std::atomic<int>& count) {
  ++count;
  return ScopeExit([&count] { --count; });
}

std::unique_ptr<Network> makeNetwork(Control& control, const Job& job, Device& device, const StagingMemory& memory,
                                     const Failure& failure) {
  if (!job.networked()) return nullptr;
  const Network::Options options{memory.networkSlots(), job.staging().eager, &failure};
  return std::make_unique<Network>(control, job.topology(), job.settings(), device, options);
}

/// A forked child cannot take apart what its parent's threads were using.
void leak(std::unique_ptr<Communicator> communicator) { std::ignore = communicator.release(); }

}  // namespace

Communicator::Communicator(std::shared_ptr<Failure> failure, std::shared_ptr<Control> control,
                           std::shared_ptr<Device> device, const Settings& settings, const Ancestry& ancestry)
    : failure_(std::move(failure)),
      control_(std::move(control)),
      device_(std::move(device)),
      defaultStream_(ancestry.defaultStream || device_->info().lacksDefaultStream == 0 ? ancestry.defaultStream
                                                                                       : device_->ownedStream()),
      settings_(settings),
      isHost_(device_->isHost()),
      natives_(device_),
      job_(agreeOnJob(*control_, *device_, settings, ancestry, natives_, *failure_)),
      box_(std::make_shared<BlackBox>(job_, control_->rank(), control_->label())),
      memory_(job_, control_->rank(), *device_),
      shm_(*control_, job_, *device_, settings.transports.shm),
      network_(makeNetwork(*control_, job_, *device_, memory_, *failure_)),
      channels_{job_, control_->rank(), shm_, network_.get(), memory_.networkSlots(), box_->tracer()},
      plans_(channels_),
      lanes_(2 * size() + 1),
      operations_(*device_),
      engine_(channels_, *control_, *failure_, natives_, *box_),
      proxy_(engine_, isHost_) {}

std::unique_ptr<Communicator> Communicator::create(const Meet& meet, std::shared_ptr<Device> device,
                                                   const Settings& settings, const Ancestry& ancestry) {
  const auto failure = std::make_shared<Failure>();
  const std::shared_ptr<Control> control = meet(*failure);
  const std::string name = device->name();
  try {
    std::unique_ptr<Communicator> made(new Communicator(failure, control, std::move(device), settings, ancestry));
    control->setWitness(made->box_);
    control->allGather({});  // Nobody succeeds unless all do.
    for (Rank peer = 0; peer < made->size() && logs(LogLevel::info); ++peer) {
      if (peer != made->rank())
        log(LogLevel::info, "rank {} to rank {}: {}", made->rank(), peer, made->channels_.describePath(peer));
    }
    return made;
  } catch (...) {
    const Error cause = currentError();
    control->fail({cause.code(), "creating the communicator on rank {} ({}): {}", control->rank(), name, cause.what()});
    throw Error(failure->error());
  }
}

bool Communicator::streamIdle(hetcclStream_t stream) {
  forks_.refuseChild();
  const auto waiting = countIn(waiters_);
  if (isHost_) proxy_.help();
  // In this order: a stream that was released after a failure is idle too.
  const bool idle = device_->idle(streamFor(stream));
  failure_->throwIfHappened();
  return idle;
}

void Communicator::synchronize(hetcclStream_t stream) {
  forks_.refuseChild();
  const auto waiting = countIn(waiters_);
  try {
    proxy_.await([&] { return device_->idle(streamFor(stream)) || failure_->happened(); });
  } catch (const Error& error) {
    fail(error);
  }
  if (!failure_->happened()) return;
  releaseStreams();
  // So that the buffers are the caller's again, unless something else holds up the stream.
  const auto limit = Clock::now() + 500ms;
  proxy_.await([&] { return proxy_.quiet() || Clock::now() > limit; });
  failure_->throwIfHappened();
}

void Communicator::fail(const Error& cause) {
  control().fail({cause.code(), "{}: {}", job_.topology().describe(rank()), cause.what()});
}

void Communicator::revoke() { fail({hetcclRemoteError, "the application aborted the communicator"}); }

void Communicator::releaseStreams() {
  std::call_once(released_, [this] {
    if (!isHost_) shm_.poison();
    // The vendor's library must stop before leftovers can reach it, but may not return until the stream has drained.
    std::future<void> aborted =
        std::async(natives_.any() ? std::launch::async : std::launch::deferred, [this] { natives_.destroy(true); });
    aborted.wait_for(100ms);
    engine_.release();
    nativeAbort_ = std::move(aborted);
  });
}

void Communicator::destroy(std::unique_ptr<Communicator> communicator) {
  if (communicator->forks_.inChild()) return leak(std::move(communicator));
  Proxy& proxy = communicator->proxy_;
  proxy.await([&] { return proxy.quiet() || communicator->failure_->happened(); });
  dispose(std::move(communicator));
}

void Communicator::abort(std::unique_ptr<Communicator> communicator) {
  if (communicator->forks_.inChild()) return leak(std::move(communicator));
  // With nothing under way it is a plain leave, so that peers can finish the calls that we have done our part of.
  // A graph may have a replay queued that we have not seen yet.
  const bool used = communicator->issuing_ || communicator->waiters_ > 0 || !communicator->proxy_.quietNow();
  if (used || !communicator->proxy_.idle()) communicator->revoke();
  dispose(std::move(communicator));
}

void Communicator::dispose(std::unique_ptr<Communicator> communicator) {
  const auto unused = [](Communicator& self) {
    const bool failed = self.failure_->happened();
    if (failed) self.releaseStreams();

    // After a failure, replays that are still queued must be let through, until their graphs are gone.
    return (failed ? self.proxy_.idle() : self.proxy_.quiet()) && !self.issuing_ && self.waiters_ == 0;
  };
  const auto limit = Clock::now() + 500ms;
  communicator->proxy_.await([&] { return unused(*communicator) || Clock::now() > limit; });
  if (unused(*communicator)) return;
  // Other work holds up a stream that has our commands in it. Their memory must last until they have run.
  startThread("hetccl-reaper", [unused, left = std::shared_ptr(std::move(communicator))] {
    for (Backoff backoff; !unused(*left);) backoff.pause();
  }).detach();
}

hetcclStream_t Communicator::ownStream() {
  if (!ownStream_ && !isHost_) ownStream_ = device_->ownedStream();
  return ownStream_.get();
}

}  // namespace hetccl
