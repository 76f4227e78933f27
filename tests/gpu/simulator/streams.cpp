#include "streams.hpp"

#include <atomic>
#include <cstdlib>
#include <thread>

#include "base/backoff.hpp"
#include "gpu/cold_kernel.hpp"
#include "gpu/tables.hpp"

struct CUevent_st {
  std::shared_ptr<std::atomic<int>> reached;  ///< How often the last record has run; a graph repeats it.
  cudaGraph_t capture = nullptr;
};
struct CUgraphExec_st : CUgraph_st {};
struct CUuserObject_st {
  std::shared_ptr<void> object;
};

namespace simulator {
namespace {

struct Streams {
  std::mutex mutex;
  std::vector<cudaStream_t> all;  ///< Never freed, like their threads.
  std::mutex events;
};

Streams& streams() {
  static auto* const instance = new Streams;
  return *instance;
}

void inThreads(size_t count, const std::function<void(size_t)>& function) {
  std::vector<std::jthread> threads;
  for (size_t i = 1; i < count; ++i) threads.emplace_back(function, i);
  if (count > 0) function(0);
}

void launch(cudaStream_t stream, std::function<void()> function) {
  enqueue(stream, std::move(function));
  if (std::getenv("CUDA_LAUNCH_BLOCKING") && !streamOf(stream).capture) streamOf(stream).drain();
}

/// A block of one thread.
struct HostBlock {
  unsigned number;
  unsigned blocks;

  unsigned index() const { return number; }
  unsigned count() const { return blocks; }
  static unsigned thread() { return 0; }
  static unsigned threads() { return 1; }
  static void sync() {}
  static void fence() {}  // The accesses below are sequentially consistent.
  static uint32_t read(const uint32_t* word) {
    std::this_thread::yield();
    return __atomic_load_n(word, __ATOMIC_SEQ_CST);
  }
  static void write(uint32_t* word, uint32_t value) { __atomic_store_n(word, value, __ATOMIC_SEQ_CST); }
  static uint32_t add(uint32_t* word) { return __atomic_fetch_add(word, 1, __ATOMIC_SEQ_CST); }
};

}  // namespace

CUstream_st& streamOf(cudaStream_t stream) {
  static auto* const legacy = new CUstream_st;
  if (stream != cudaStreamPerThread) return stream ? *stream : *legacy;
  thread_local auto* const own = new CUstream_st;
  return *own;
}

void enqueue(cudaStream_t stream, std::function<void()> function) {
  CUstream_st& target = streamOf(stream);
  if (target.capture) return target.capture->work[stream].push_back(std::move(function));
  const std::lock_guard lock(target.mutex);
  target.work.push_back(std::move(function));
  target.changed.notify_all();
}

void drainDevice() {
  std::unique_lock lock(streams().mutex);
  const std::vector<cudaStream_t> all = streams().all;
  lock.unlock();
  for (cudaStream_t stream : all) stream->drain();
}

}  // namespace simulator

using namespace simulator;

CUstream_st::CUstream_st() {
  const std::lock_guard listing(streams().mutex);
  streams().all.push_back(this);
  std::thread([this] {
    for (std::unique_lock lock(mutex);; changed.notify_all()) {
      changed.wait(lock, [&] { return !work.empty(); });
      std::function<void()> function = std::move(work.front());
      lock.unlock();
      function();
      function = nullptr;
      lock.lock();
      work.pop_front();
    }
  }).detach();
}

void CUstream_st::drain() {
  std::unique_lock lock(mutex);
  changed.wait(lock, [&] { return work.empty(); });
}

const void* hetccl::gpu::workKernel() { return reinterpret_cast<const void*>(&workKernel); }
const void* hetccl::gpu::tableKernel() { return reinterpret_cast<const void*>(&tableKernel); }
const void* hetccl::gpu::pollingKernel() { return reinterpret_cast<const void*>(&pollingKernel); }

// Loading a kernel waits for the device.
void launchColdKernel(cudaStream_t) { drainDevice(); }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3, void** arguments, size_t, cudaStream_t stream) {
  using namespace hetccl::gpu;
  if (kernel == workKernel()) {
    launch(stream, [blocks = grid.x, words = *static_cast<StepWords*>(arguments[0])] {
      SharedStep shared{};
      for (unsigned block = 0; block < blocks; ++block) runWork(HostBlock{block, blocks}, words, shared);
    });
  } else if (kernel == tableKernel()) {
    launch(stream, [blocks = grid.x, work = *static_cast<TableWork*>(arguments[0])] {
      TableState shared{};
      for (unsigned block = 0; block < blocks; ++block) runTables(HostBlock{block, blocks}, work, shared);
    });
  } else {
    launch(stream, [blocks = grid.x, polling = *static_cast<Polling*>(arguments[0])] {
      inThreads(blocks, [&](unsigned block) {
        PollingState shared{};
        runPolling(HostBlock{block, blocks}, polling, shared);
      });
    });
  }
  return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* argument) {
  enqueue(stream, [=] { function(argument); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return *stream = new CUstream_st, cudaSuccess; }
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return streamOf(stream).drain(), cudaSuccess; }

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  const std::lock_guard lock(streamOf(stream).mutex);
  return streamOf(stream).work.empty() ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return *event = new CUevent_st, cudaSuccess; }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const std::lock_guard lock(streams().events);
  *event = {std::make_shared<std::atomic<int>>(), streamOf(stream).capture};
  enqueue(stream, [reached = event->reached] { ++*reached; });
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  const std::lock_guard lock(streams().events);
  if (event->capture) streamOf(stream).capture = event->capture;
  enqueue(stream, [reached = event->reached, runs = std::make_shared<int>()] {
    ++*runs;
    for (hetccl::Backoff backoff(0); *reached < *runs;) backoff.pause();
  });
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  static std::atomic<unsigned long long> captures;
  if (!stream) return cudaErrorStreamCaptureUnsupported;
  stream->capture = new CUgraph_st{.work = {{stream, {}}}, .id = captures++};
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = stream->capture;
  for (const auto& joined : (*graph)->work) joined.first->capture = nullptr;
  return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id,
                                     cudaGraph_t* graph, const cudaGraphNode_t**, const cudaGraphEdgeData**, size_t*) {
  cudaGraph_t capture = streamOf(stream).capture;
  *status = capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  if (capture && id) *id = capture->id;
  if (graph) *graph = capture;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* instance, cudaGraph_t graph, unsigned long long) {
  return *instance = new CUgraphExec_st{*graph}, cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
  launch(stream, [graph = CUgraph_st(*instance)] {
    inThreads(graph.work.size(), [&](size_t branch) {
      for (const auto& function : std::next(graph.work.begin(), branch)->second) function();
    });
  });
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, cudaSuccess; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) { return delete instance, cudaSuccess; }

cudaError_t cudaUserObjectCreate(cudaUserObject_t* user, void* object, cudaHostFn_t destroy, unsigned, unsigned) {
  return *user = new CUuserObject_st{{object, destroy}}, cudaSuccess;
}

cudaError_t cudaUserObjectRelease(cudaUserObject_t user, unsigned) { return delete user, cudaSuccess; }

cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t user, unsigned, unsigned) {
  if (!graph) return cudaErrorInvalidValue;
  graph->objects.push_back(user->object);
  return cudaUserObjectRelease(user, 1);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
