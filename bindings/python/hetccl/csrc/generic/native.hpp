#pragma once

#include <hetccl/plugin.h>

#include <atomic>
#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "memory.hpp"
#include "queue.hpp"

namespace hetccl::pytorch {

/// The vendor's own c10d backend, which serves as the cluster's native library.
struct Vendor {
  using Factory = std::function<c10::intrusive_ptr<c10d::Backend>(c10::intrusive_ptr<c10d::Store>, int rank, int size,
                                                                  milliseconds timeout)>;

  std::string name;  ///< Empty if PyTorch knows none for the device.
  Factory create;
};

/// One communicator of the vendor's backend.
class NativeGroup {
public:
  /// What every backend has. Sends and receives are left out: backends differ in when those block.
  static hetcclNativeInfo describe(const Vendor& vendor);

  NativeGroup(c10::intrusive_ptr<c10d::Backend> backend, const DeviceMemory& memory)
      : backend_(std::move(backend)), memory_(memory) {}

  /// Blocks until the call has ended or the group is aborted.
  void run(const hetcclNativeCall& call, const OwnStream& stream);
  void close(bool abort);

private:
  c10::intrusive_ptr<c10d::Backend> backend_;
  const DeviceMemory& memory_;
  Worker caller_;                      ///< A backend may never return, and then this thread is left behind.
  std::atomic<bool> aborted_ = false;  ///< Orders nothing.
};

}  // namespace hetccl::pytorch

/// Programs share the group, since they may still be draining when the library destroys its handle.
struct hetcclNative {
  std::shared_ptr<hetccl::pytorch::NativeGroup> group;
};
