#pragma once

#include <hetccl/plugin.h>

#include <functional>
#include <list>

#include "allocations.hpp"
#include "lane.hpp"

namespace hetccl::opencl {

/// Those of every platform that have shared virtual memory, in the loader's order.
const std::vector<cl_device_id>& usableDevices();

class OpenClDevice {
public:
  OpenClDevice(cl_device_id device, bool alwaysStage);

  hetcclDeviceInfo info() const;
  Allocations& allocations() { return allocations_; }
  Gates& gates() { return *gates_; }

  hetcclStream_t createStream();
  void destroyStream(hetcclStream_t stream);
  bool idle(hetcclStream_t stream);
  void launch(const hetcclProgram& program, hetcclStream_t stream);

private:
  using Claim = std::unique_ptr<LaneResources, std::function<void(LaneResources*)>>;

  cl_command_queue queueOf(hetcclStream_t stream) const;
  const Reducer& reducerFor(cl_command_queue queue);
  Claim claimLane(const Reducer& reducer, cl_command_queue stream);
  void loadKernel();

  cl_device_id device_;
  bool alwaysStage_;
  Context context_;
  Queue defaultQueue_;
  Allocations allocations_;
  std::shared_ptr<Gates> gates_ = std::make_shared<Gates>();

  std::mutex mutex_;             ///< Guards the rest. It is not held while a program is enqueued.
  std::list<Reducer> reducers_;  ///< Ours first, then one for each context that a user's queue came from.
  std::list<LaneResources> lanes_;
  std::map<cl_command_queue, Event> probes_;  ///< Markers that had not passed when their query ended.
};

}  // namespace hetccl::opencl
