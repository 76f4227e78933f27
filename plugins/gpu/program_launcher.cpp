#include "program_launcher.hpp"

#include <cstdlib>

namespace hetccl::gpu {
namespace {

Gates parseGates(std::string_view gates) {
  if (gates == "auto") return vendor::traits.nativeFlags ? Gates::flags : Gates::kernel;
  if (gates == "flags") return Gates::flags;
  if (gates == "callback") return Gates::callback;
  if (gates == "kernel") return Gates::kernel;
  throw std::runtime_error("HETCCL_GATES is '" + std::string(gates) +
                           "', but a " GPU_NAME " device takes auto, flags, callback or kernel");
}

bool isOn(const char* variable) {
  const char* value = std::getenv(variable);
  return value && std::atoi(value) != 0;
}

void follow(Stream follower, Stream leader, GPU(Event_t) event) {
  GPU_CALL(EventRecord, event, leader);
  GPU_CALL(StreamWaitEvent, follower, event, 0);
}

}  // namespace

ProgramLauncher::ProgramLauncher(std::string_view gates, int multiprocessors)
    : gates_(parseGates(gates)), launchesBlock_(isOn(vendor::traits.blockingVariable)), kernels_(multiprocessors) {}

void ProgramLauncher::launch(std::span<const hetcclLane> lanes, Stream stream) {
  if (lanes.size() == 1 && lanes[0].commandCount > 0) return enqueueLane(lanes[0], gates_, kernels_, stream);

  // Streams may share one hardware queue, in which a wait for a flag holds up all that follows. A kernel does not.
  std::vector<hetcclLane> streamed;
  std::vector<hetcclLane> polled;
  for (const hetcclLane& lane : lanes) {
    if (lane.commandCount > 0) (needsStream(lane) ? streamed : polled).push_back(lane);
  }
  if (streamed.empty()) {
    if (!polled.empty()) kernels_.poll(polled, stream);
  } else if (launchesBlock_ && vendor::captureId(stream) == 0) {
    forkInGraph(streamed, polled, stream);
  } else {
    fork(streamed, polled, stream);
  }
}

ProgramLauncher::Branch& ProgramLauncher::branch(Stream trunk, size_t index) {
  const std::lock_guard lock(mutex_);
  Branch& branch = branches_[{trunk, index}];
  if (!branch.event) {
    branch.stream = createStream();
    GPU(Event_t) event = nullptr;
    GPU_CALL(EventCreateWithFlags, &event, GPU(EventDisableTiming));
    branch.event.reset(event);
  }
  return branch;
}

/// The first streamed lane stays on the stream. Forks come before all lanes and joins after them, since in a shared
/// hardware queue an event waits for the kernel before it and holds up what follows.
void ProgramLauncher::fork(std::span<const hetcclLane> streamed, std::span<const hetcclLane> polled, Stream stream) {
  std::vector<Branch*> branches;
  while (branches.size() < streamed.size() - (polled.empty() ? 1 : 0)) {
    branches.push_back(&branch(stream, branches.size()));
    follow(branches.back()->stream.get(), stream, branches.back()->event.get());
  }
  if (!polled.empty()) kernels_.poll(polled, branches.back()->stream.get());
  for (size_t i = 0; i < streamed.size(); ++i) {
    enqueueLane(streamed[i], gates_, kernels_, i == 0 ? stream : branches[i - 1]->stream.get());
  }
  for (Branch* side : branches) follow(stream, side->stream.get(), side->event.get());
}

/// Where a launch waits for its kernel, the polling kernel would keep the other lanes from being enqueued. A graph
/// starts them all with one launch. It is captured on a branch, since the default stream cannot be.
void ProgramLauncher::forkInGraph(std::span<const hetcclLane> streamed, std::span<const hetcclLane> polled,
                                  Stream stream) {
  Stream recorder = branch(stream, 0).stream.get();
  GPU(Graph_t) graph = nullptr;
  GPU_CALL(StreamBeginCapture, recorder, GPU(StreamCaptureModeRelaxed));
  try {
    fork(streamed, polled, recorder);
  } catch (...) {
    forget(GPU(StreamEndCapture)(recorder, &graph));
    if (graph) forget(GPU(GraphDestroy)(graph));
    throw;
  }
  GPU_CALL(StreamEndCapture, recorder, &graph);
  const Owned<GPU(Graph_t), GPU(GraphDestroy)> ownedGraph(graph);
  GPU(GraphExec_t) instance = nullptr;
  GPU_CALL(GraphInstantiateWithFlags, &instance, graph, 0);
  const Owned<GPU(GraphExec_t), GPU(GraphExecDestroy)> ownedInstance(instance);
  GPU_CALL(GraphLaunch, instance, stream);
  GPU_CALL(StreamSynchronize, stream);
}

}  // namespace hetccl::gpu
