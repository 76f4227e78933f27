#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "base/backoff.hpp"
#include "device/conformance.hpp"
#include "device/device.hpp"

namespace hetccl {

inline std::shared_ptr<Device> openDevice(const std::string& name, const std::string& gates = "auto") {
  return Device::open({.device = name, .gates = gates});
}

/// ctest's limit ends a wait that never does.
inline void synchronize(Device& device, hetcclStream_t stream) {
  for (Backoff backoff; !device.idle(stream);) backoff.pause();
}

inline void expectConformance(const std::shared_ptr<Device>& device, int leastPassed) {
  const auto results = checkConformance(device);
  for (const CheckResult& result : results)
    EXPECT_NE(result.outcome, CheckResult::Outcome::failed)
        << device->name() << ": " << result.name << ": " << result.detail;
  EXPECT_GE(std::ranges::count(results, CheckResult::Outcome::passed, &CheckResult::outcome), leastPassed)
      << device->name();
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
