#include "device/conformance.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "device/devices.hpp"

namespace hetccl {
namespace {

using Outcome = CheckResult::Outcome;

void expectConformance(const std::shared_ptr<Device>& device, int leastPassed) {
  const auto results = checkConformance(device);
  for (const CheckResult& result : results)
    EXPECT_NE(result.outcome, Outcome::failed) << device->name() << ": " << result.name << ": " << result.detail;
  EXPECT_GE(std::ranges::count(results, Outcome::passed, &CheckResult::outcome), leastPassed) << device->name();
}

void expectConformanceIfPresent(const std::string& name) {
  std::shared_ptr<Device> device;
  const std::string absence = errorOf([&] { device = openDevice(name); });
  if (!device) GTEST_SKIP() << absence;
  for (int index = 0; index < countDevices(device->plugin()); ++index)
    expectConformance(openDevice(deviceName(device->plugin(), index)), 10);
}

TEST(Conformance, HostConforms) { expectConformance(openDevice("host"), 15); }
TEST(Conformance, OpenClConforms) { expectConformanceIfPresent("opencl"); }
TEST(Conformance, OpenClConformsWhenItStagesLikeACard) { expectConformance(openDevice("opencl", "staged"), 15); }
TEST(Conformance, CudaConforms) { expectConformanceIfPresent("cuda"); }
TEST(Conformance, HipConforms) { expectConformanceIfPresent("hip"); }

}  // namespace
}  // namespace hetccl
