#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "control/control.hpp"
#include "device/device.hpp"
#include "plan/job.hpp"

namespace hetccl {

/// This rank's communicators of its vendor's own library.
class Natives {
public:
  /// What the device's library can do, if it has one and it loads.
  static NativeSupport probe(Device& device, const Settings& settings);

  explicit Natives(std::shared_ptr<Device> device) : device_(std::move(device)) {}
  Natives(const Natives&) = delete;
  ~Natives() { destroy(false); }

  /// Called by all ranks together. Returns the clusters whose library refused, which are left with no communicator.
  std::vector<int> create(Control& control, const Job& job, const Failure& failure);

  bool any() const { return !handles_.empty(); }
  /// By its index in Job::nativeCommunicators.
  hetcclNative* get(int index) const { return handles_.at(index); }

  /// Throws the library's asynchronous error, if it has one. From any thread.
  void check();
  /// With `abort`, it ends the calls that are under way. From any thread.
  void destroy(bool abort);

private:
  std::shared_ptr<Device> device_;
  std::map<int, hetcclNative*> handles_;
  std::mutex mutex_;
  bool destroyed_ = false;
};

}  // namespace hetccl
