// How a communicator ties a call to a plan, a lane and memory.

#include <algorithm>

#include "runtime/communicator.hpp"

namespace hetccl {

[[gnu::noinline]] Lane& Communicator::openLane(const Request& request) {
  std::unique_ptr<Lane>& lane = lanes_[request.lane()];
  if (request.kind == Request::Kind::collective) {
    lane = std::make_unique<Lane>(channels_, Traffic::collective, Pools{memory_.sendPool(), memory_.receivePool()});
  } else {
    const bool near = request.peer == rank() || job_.sharesMemory(rank(), request.peer);
    const Extent pool = near ? Extent{} : memory_.takePairPool();
    lane = std::make_unique<Lane>(channels_, Traffic::pointToPoint, Pools{pool, pool});
  }
  return *lane;
}

Binding Communicator::bind(const Request& request, const PlanCache::Entry& entry) const {
  return {.plan = entry.plan.get(),
          .signature = request.call.signature,
          .memory = memoryOf(request.input, request.output, entry.plan->usesNative),
          .inPlace = request.inPlace,
          .streams = entry.streams,
          .ranks = size(),
          .scalar = request.scalar,
          .reducer = entry.reducer,
          .pages = request.pages,
          .fault = request.fault};
}

ProgramBuilder::Entry Communicator::prepare(const Request& request) {
  failure_->throwIfHappened();
  operations_.collectFrom(proxy_);
  Lane& lane = laneOf(request);
  const PlanCache::Entry& cached = plans_.find(request, lane);
  const uint64_t capture = isHost_ ? 0 : device_->captureId(request.stream);

  Operation& operation = operations_.acquire();
  operation.lane = &lane;
  operation.plan = cached.plan;
  operation.binding = bind(request, cached);
  ProgramBuilder::Entry entry{&operation, &channels_, &natives_};
  entry.copiesRows = device_->info().copiesRows != 0;
  if (!isHost_) placeOnDevice(request, entry);

  operation.capture = capture;
  if (capture != 0) operations_.noteCaptured();
  // A graph that was launched before this call has not told us yet, so beside graphs only the doorbell gives the order.
  const Binding& binding = operation.binding;
  operation.early = !binding.onHost && !operations_.anyCaptured() && !binding.registered[0] && !binding.registered[1];
  if (!blocks(request)) operation.gates.arm();
  return entry;
}

/// The device does the work, unless all buffers are in host memory and the proxy can. Where neither can reach all that
/// the plan touches, host buffers pass through device memory.
void Communicator::placeOnDevice(const Request& request, ProgramBuilder::Entry& entry) {
  Operation& operation = *entry.operation;
  Binding& binding = operation.binding;
  const std::array bytes{request.buffers.inputBytes, request.buffers.outputBytes};
  std::array<bool, 2> inHost{};
  bool anyInDevice = request.scalar.onDevice != nullptr && !device_->isHostMemory(request.scalar.onDevice);
  for (const size_t i : {0, 1}) {
    inHost[i] = bytes[i] > 0 && device_->isHostMemory(binding.memory[i]);
    anyInDevice |= bytes[i] > 0 && !inHost[i];
  }
  const bool deviceSlots = shm_.usesDeviceSlots() || (network_ && !network_->deviceSlots().empty());
  binding.onHost = (inHost[0] || inHost[1]) && !anyInDevice && !deviceSlots && !binding.plan->usesNative;
  if (binding.onHost) return;

  if (request.call.reduces()) binding.hostChunk = memory_.hostChunk(binding.signature.type());
  for (const size_t i : {0, 1}) binding.registered[i] = !inHost[i] && registered(binding.memory[i], bytes[i]);
  if (!inHost[0] && !inHost[1]) return;

  const size_t inputRoom = inHost[0] ? roundUp(bytes[0], 4 * cacheLine) : 0;
  operation.bounce = device_->allocate(inputRoom + (inHost[1] ? bytes[1] : 0));
  binding.inPlace = false;
  if (const auto pages = std::exchange(binding.pages, nullptr)) {
    std::byte* packed = binding.memory[0] = binding.memory[1] = operation.bounce.get();
    return pages->forEachPiece(0, pages->bytes(), [&](std::byte* piece, size_t at, size_t length) {
      inHost[0] ? entry.before.push_back({packed + at, piece, length})
                : entry.after.push_back({piece, packed + at, length});
    });
  }
  if (inHost[0]) {
    binding.memory[0] = operation.bounce.get();
    entry.before.push_back({binding.memory[0], request.input, bytes[0]});
  }
  if (inHost[1]) {
    binding.memory[1] = operation.bounce.get() + inputRoom;
    // An alltoAllV leaves the gaps between its blocks alone.
    for (const Extent& part :
         request.call.receives.empty() ? std::vector<Extent>{{0, bytes[1]}} : request.call.receives) {
      entry.after.push_back(
          {static_cast<std::byte*>(request.output) + part.offset, binding.memory[1] + part.offset, part.bytes});
    }
  }
}

bool Communicator::registered(const std::byte* data, size_t bytes) const {
  return bytes > 0 && std::ranges::any_of(registrations_, [&](const Registration& each) {
           return each.access && data >= each.buffer.data() && data + bytes <= each.buffer.data() + each.buffer.size();
         });
}

void* Communicator::registerBuffer(std::span<std::byte> buffer) {
  return &registrations_.emplace_back(Registration{buffer, network_ ? network_->registerBuffer(buffer) : nullptr});
}

void Communicator::deregisterBuffer(void* handle) {
  if (registrations_.remove_if([&](const Registration& each) { return &each == handle; }) == 0) {
    throw Error(hetcclInvalidArgument, "handle does not come from this communicator's hetcclCommRegister");
  }
}

}  // namespace hetccl
