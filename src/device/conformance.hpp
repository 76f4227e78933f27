#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "device/device.hpp"

namespace hetccl {

struct CheckResult {
  enum class Outcome { passed, failed, skipped };

  std::string name;  ///< The behaviour, such as "a command waits for its flag".
  Outcome outcome = Outcome::passed;
  std::string detail;  ///< The cause of a failure, or the reason for a skip.
};

/// Checks that a device does what plugin.h asks, and calls `report`, if given, after each check. A check that takes
/// longer than `patience` fails and the rest are skipped; its thread is left behind, holding the device.
std::vector<CheckResult> checkConformance(const std::shared_ptr<Device>& device,
                                          const std::function<void(const CheckResult&)>& report = {},
                                          Seconds patience = Seconds(60));

}  // namespace hetccl
