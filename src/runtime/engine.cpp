#include "runtime/engine.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/log.hpp"

namespace hetccl {
namespace {

using namespace std::chrono_literals;

bool hasOperations(const Lane* lane) { return lane->current != nullptr || !lane->waiting.empty(); }

}  // namespace

void Engine::run(Lane& lane, const Binding& binding, size_t chunksDone) {
  lane.host.start(binding, chunksDone);
  try {
    Backoff backoff = this->backoff();
    for (;;) {
      bool moved = lane.host.advance();
      if (lane.host.finished()) break;
      if (channels_.network != nullptr) moved |= channels_.network->progress();
      if (moved) {
        lane.stall.moved = anyStall_.moved = true;
        backoff.reset();
        continue;
      }
      failure_.throwIfHappened();
      backoff.pause([&](Clock::duration limit) {
        watch(lane, binding, nullptr, true);
        sleep(limit);
      });
    }
  } catch (...) {
    fail();
    failure_.throwIfHappened();
  }
  end(lane);
}

void Engine::add(Operation& operation) {
  Lane& lane = *operation.lane;
  if (std::ranges::find(lanes_, &lane) == lanes_.end()) lanes_.push_back(&lane);
  if (operation.capture == 0) return lane.waiting.push(&operation);
  auto graph =
      std::ranges::find_if(lane.graphs, [&](auto& each) { return each.front()->capture == operation.capture; });
  (graph != lane.graphs.end() ? *graph : lane.graphs.emplace_back()).push(&operation);
}

bool Engine::idle(bool graphs) const {
  return closing_.empty() && (graphs ? lanes_.empty() : std::ranges::none_of(lanes_, hasOperations));
}

bool Engine::poll(std::vector<Operation*>& ended) {
  bool moved = closeOperations(ended);
  try {
    if (failure_.happened()) moved |= drain(ended);
    for (size_t i = 0; i < lanes_.size() && !abandoned_; ++i) moved |= advance(*lanes_[i], ended);
    if (channels_.network != nullptr && !abandoned_) moved |= channels_.network->progress();
  } catch (...) {
    fail();
    moved = true;
  }
  if (moved) std::erase_if(lanes_, [](const Lane* lane) { return !hasOperations(lane) && lane->graphs.empty(); });
  anyStall_.moved |= moved;
  return moved;
}

Operation* Engine::nextOperation(Lane& lane, std::vector<Operation*>& ended) {
  if (!lane.waiting.empty()) {
    const Operation& first = *lane.waiting.front();
    if (first.gateCount == 0 || first.early || first.gates.rung() || first.unlaunched) return lane.waiting.pop();
  }
  for (auto graph = lane.graphs.begin(); graph != lane.graphs.end(); ++graph) {
    Operation* first = graph->front();
    if (first->gates.rung()) {
      graph->push(graph->pop());
      return first;
    }
    if (first->dropped->load(std::memory_order_acquire)) {
      ended.push_back(graph->pop());
      if (graph->empty()) lane.graphs.erase(graph);
      break;
    }
  }
  return nullptr;
}

bool Engine::advance(Lane& lane, std::vector<Operation*>& ended) {
  const size_t endedBefore = ended.size();
  const bool starts = lane.current == nullptr;
  if (starts && (lane.current = nextOperation(lane, ended)) == nullptr) return ended.size() > endedBefore;
  Binding& binding = lane.current->binding;
  if (starts) {
    binding.signature = begin(lane, binding.signature);
    if (lane.current->capture == 0) recorder_.dequeue(lane.number);
    lane.current->gates.rewind();
    binding.onHost ? lane.host.start(binding) : lane.device.start(binding, lane.current->gates);
  }
  const bool moved = binding.onHost ? lane.host.advance() : lane.device.advance();
  const bool finished = binding.onHost ? lane.host.finished() : lane.device.finished();
  if (finished) {
    end(lane);
    finish(lane, ended);
  }
  lane.stall.moved |= starts || moved || finished;
  return starts || moved || finished;
}

void Engine::finish(Lane& lane, std::vector<Operation*>& ended) {
  Operation& operation = *std::exchange(lane.current, nullptr);
  if (operation.gateCount == 0) return ended.push_back(&operation);
  if (operation.capture != 0) operation.gates.arm();  // Its next replay may follow at once.
  operation.gates.raise();
  if (operation.capture == 0) closing_.push_back(&operation);
  closingStall_.moved = true;
}

bool Engine::closeOperations(std::vector<Operation*>& ended) {
  const size_t closed = std::erase_if(closing_, [&](Operation* operation) {
    const bool passed = operation->gates.passed(operation->gateCount - 1) || operation->unlaunched;
    if (passed) ended.push_back(operation);
    return passed;
  });
  if (closed == 0) return false;
  closingStall_.moved = true;
  recorder_.forgetClosing();
  return true;
}

/// After a failure nothing is sent or received. A blocking call ends at once; an operation on a stream holds it until
/// the user lets go, and then has its remaining gates raised one by one.
bool Engine::drain(std::vector<Operation*>& ended) {
  if (!abandoned_) fail();
  const size_t endedBefore = ended.size();
  const bool released = released_.load(std::memory_order_acquire);
  bool moved = false;
  for (Lane* lane : lanes_) {
    for (size_t left = lane->waiting.size(); left > 0; --left) {
      Operation* operation = lane->waiting.pop();
      operation->gateCount == 0 ? ended.push_back(operation) : lane->waiting.push(operation);
    }
    if (lane->current == nullptr && released) {
      lane->current = nextOperation(*lane, ended);
      if (lane->current != nullptr) lane->current->gates.rewind();
    }
    Operation* operation = lane->current;
    if (operation == nullptr || (operation->gateCount > 0 && !released)) continue;
    Gates& gates = operation->gates;
    for (; gates.raised() + 1 < operation->gateCount && gates.canRaise(); moved = true) gates.raise();
    if (operation->unlaunched && operation->capture == 0 && !gates.canRaise()) {
      ended.push_back(std::exchange(lane->current, nullptr));
    } else if (gates.raised() + 1 >= operation->gateCount && gates.canRaise()) {
      finish(*lane, ended);
      moved = true;
    }
  }
  return moved || ended.size() > endedBefore;
}

void Engine::watch() {
  try {
    for (size_t i = 0; i < lanes_.size() && !abandoned_; ++i) {
      Lane& lane = *lanes_[i];
      if (lane.current == nullptr) continue;
      watch(lane, lane.current->binding, nullptr, lane.current->gateCount == 0 || lane.current->gates.rung());
    }
    if (!abandoned_ && !closing_.empty()) {
      const Operation& oldest = *closing_.front();
      watch(*oldest.lane, oldest.binding, &closingStall_, oldest.gates.rung());
    }
  } catch (...) {
    fail();
  }

  // Only our own calls wait for a host queue, and they return the error.
  const bool holdsDevice = !channels_.job.topology().onHostDevice(channels_.self) && !idle(false);
  if (abandoned_ && holdsDevice && !released_ && channels_.job.settings().exitOnError &&
      anyStall_.duration(Clock::now()) > channels_.job.settings().exitAfter) {
    log(LogLevel::error, "ending the process, since nobody has aborted its failed communicator: {}",
        failure_.error().what());
    std::_Exit(EXIT_FAILURE);
  }
}

void Engine::watch(Lane& lane, const Binding& binding, Stall* closing, bool reached) {
  stallWatch_.look(lane, binding, closing, reached, anyStall_.duration(Clock::now()));
  // If the ranks disagree, our own check says more than the vendor's, so it gets a head start.
  if ((closing != nullptr ? *closing : lane.stall).looked > 250ms) natives_.check();
}

void Engine::sleep(Clock::duration limit) {
  channels_.network != nullptr && !abandoned_ ? channels_.network->wait(limit) : std::this_thread::sleep_for(limit);
}

void Engine::failPoisoned() {
  // The cause is on its way through the control plane.
  for (Backoff backoff; !failure_.happened() && backoff.waited() < 1s;) backoff.pause();
  control_.fail({hetcclRemoteError, "a rank on the host of {} has failed", recorder_.identity().name});
  fail();
  throw Error(failure_.error());
}

/// In a catch block. A message that an earlier collective left behind shows how the ranks disagreed about that one.
Error Engine::cause() const {
  try {
    throw;
  } catch (const Mismatch& mismatch) {
    const bool collective = mismatch.theirs.collective() != Collective::sendReceive;
    const std::optional<Signature> ours = collective ? ledger_.find(mismatch.theirs.sequence()) : std::nullopt;
    const bool earlier = ours && ledger_.find(ours->sequence() + 1) && *ours != mismatch.theirs;
    return earlier ? Mismatch(recorder_.identity().name, *ours, mismatch.peer, mismatch.theirs) : mismatch;
  } catch (...) {
    return currentError();
  }
}

/// In a catch block, or once the communicator has failed.
void Engine::fail() {
  if (!failure_.happened()) control_.fail(cause());
  if (!std::exchange(abandoned_, true) && channels_.network != nullptr) channels_.network->abandon();
  anyStall_.moved = true;
}

}  // namespace hetccl
