#pragma once

#include "native.hpp"

namespace hetccl::pytorch {

/// Adds the plugin torch-TYPE if it is new, and returns the memory of one of its devices, which lives as long as the
/// process.
DeviceMemory& openGenericDevice(c10::Device device);

/// While it lives, the plugin makes the vendor's communicators with this store. The plugin interface does not say on
/// whose behalf it asks, so a process has one offer at a time.
class NativeOffer {
public:
  struct Terms {
    Vendor vendor;
    c10::intrusive_ptr<c10d::Store> store;
    milliseconds timeout;
  };

  explicit NativeOffer(Terms terms);
  ~NativeOffer();

private:
  std::unique_lock<std::mutex> turn_;
};

}  // namespace hetccl::pytorch
