#pragma once

#include <map>

#include "watchdog.hpp"
#include "work.hpp"

namespace hetccl::pytorch {

/// Runs operations on a CUDA or ROCm device as ProcessGroupNCCL does: a synchronous one on the caller's stream, and an
/// asynchronous one on a stream of ours, which wait() makes the caller's stream wait for.
class GpuStreams {
public:
  GpuStreams(std::shared_ptr<Communicator> communicator, c10::Device device, bool exitOnError)
      : communicator_(std::move(communicator)),
        device_(device),
        runtime_(device.type()),
        watchdog_(*communicator_, exitOnError) {}

  WorkPtr submit(Operation operation);
  /// Blocks until the caller's stream is idle.
  void awaitCurrentStream();
  Watchdog& watchdog() { return watchdog_; }

private:
  c10::Stream streamOf(Lane lane);

  std::shared_ptr<Communicator> communicator_;
  c10::Device device_;
  c10::impl::VirtualGuardImpl runtime_;
  Watchdog watchdog_;
  std::mutex mutex_;
  std::map<Lane, c10::Stream> streams_;
};

}  // namespace hetccl::pytorch
