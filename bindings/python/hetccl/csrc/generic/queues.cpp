#include "queues.hpp"

#include <c10/core/Event.h>

namespace hetccl::pytorch {
namespace {

class MarkerTicket : public Ticket {
public:
  MarkerTicket(std::shared_ptr<Communicator> communicator, std::shared_future<void> marker)
      : communicator_(std::move(communicator)), marker_(std::move(marker)) {}

  bool isDone() override { return isDoneWithin({}); }
  void await() override {
    while (!isDoneWithin(milliseconds(10))) continue;
  }

private:
  bool isDoneWithin(milliseconds patience) {
    const bool passed = isReady(marker_, patience);
    communicator_->check();  // After the marker, since a failed operation lets its queue go on too.
    return passed;
  }

  std::shared_ptr<Communicator> communicator_;
  std::shared_future<void> marker_;
};

void awaitCallersStream(GenericQueue& queue, c10::Device device) {
  auto inputsReady = std::make_shared<c10::Event>(device.type());
  inputsReady->record(c10::impl::VirtualGuardImpl(device.type()).getStream(device));
  queue.run([inputsReady](auto&...) {
    for (Backoff backoff; !inputsReady->query();) backoff.pause();
  });
}

}  // namespace

GenericQueue& GenericQueues::queueOf(Lane lane) {
  const std::lock_guard lock(mutex_);
  const auto fail = [communicator = communicator_](const std::string& cause) { communicator->fail(cause); };
  return queues_.try_emplace(lane, memory_.device(), fail).first->second;
}

std::unique_ptr<Ticket> GenericQueues::issue(const Operation& operation) {
  GenericQueue& queue = queueOf(operation.request().lane());
  std::vector<const void*> listed;
  for (const Tensor& buffer : operation.buffers()) {
    if (buffer.device() != memory_.device()) continue;
    memory_.add(buffer.storage());
    listed.push_back(buffer.storage().data());
  }
  const auto mark = [&] {
    return queue.run([&memory = memory_, listed, buffers = operation.buffers()](auto&...) {
      for (const void* start : listed) memory.remove(start);
    });
  };
  try {
    if (!operation.place().is_cpu()) awaitCallersStream(queue, operation.place());
    communicator_->issue(operation.calls(), &queue);
  } catch (...) {
    mark();
    throw;
  }
  return std::make_unique<MarkerTicket>(communicator_, mark());
}

void GenericQueues::drain() {
  std::unique_lock lock(mutex_);
  auto queues = queues_;
  lock.unlock();
  for (auto& [lane, queue] : queues) queue.drain();
}

}  // namespace hetccl::pytorch
