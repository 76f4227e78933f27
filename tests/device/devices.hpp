#pragma once

#include "base/backoff.hpp"
#include "device/device.hpp"

namespace hetccl {

inline std::shared_ptr<Device> openDevice(const std::string& name, const std::string& gates = "auto") {
  return Device::open({.device = name, .gates = gates});
}

/// ctest's limit ends a wait that never does.
inline void synchronize(Device& device, hetcclStream_t stream) {
  for (Backoff backoff; !device.idle(stream);) backoff.pause();
}

/// The message of the Error that `body` throws; empty if it throws none.
template <class Body>
std::string errorOf(Body body) {
  try {
    body();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace hetccl
