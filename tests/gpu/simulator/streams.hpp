// A CUDA runtime and driver made of host threads, so that the plugin's own code runs where there is no GPU. It keeps
// the documented rules that the plugin could trip over: which calls wait for the device, which refuse, and that pinned
// memory may have another address there. It says nothing about timing, hardware queues or a GPU's memory model.
#pragma once

#include <cuda_runtime_api.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

struct CUgraph_st {
  std::map<cudaStream_t, std::vector<std::function<void()>>> work;  ///< Of each stream that joined the capture.
  std::vector<std::shared_ptr<void>> objects;
  unsigned long long id = 0;
};

struct CUstream_st {
  CUstream_st();
  void drain();

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> work;  ///< An entry stays until it has run.
  cudaGraph_t capture = nullptr;
};

namespace simulator {

CUstream_st& streamOf(cudaStream_t stream);
/// Runs the function in stream order, or adds it to the stream's capture.
void enqueue(cudaStream_t stream, std::function<void()> function);
void drainDevice();

}  // namespace simulator
