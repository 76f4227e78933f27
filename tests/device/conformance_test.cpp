#include "device/conformance.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "device/devices.hpp"
#include "device/host_plugin.hpp"

namespace hetccl {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using Outcome = CheckResult::Outcome;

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

/// The failures of a host plugin that `sabotage` has changed, as "check: cause".
std::vector<std::string> failuresOf(void (*sabotage)(hetcclPlugin&), Seconds patience = Seconds(60)) {
  auto* plugin = new hetcclPlugin(hostPlugin());  // A failed check keeps its device.
  sabotage(*plugin);
  std::vector<std::string> failures;
  const auto note = [&](const CheckResult& result) {
    if (result.outcome == Outcome::failed) failures.push_back(result.name + ": " + result.detail);
  };
  checkConformance(std::make_shared<Device>(*plugin, 0, "auto"), note, patience);
  return failures;
}

template <void (*Change)(hetcclCommand&)>
void changeCommands(hetcclPlugin& plugin) {
  plugin.launch = [](hetcclDevice* device, const hetcclProgram* program, hetcclStream_t stream) {
    for (const hetcclLane& lane : std::span(program->lanes, program->laneCount))
      std::for_each_n(const_cast<hetcclCommand*>(lane.commands), lane.commandCount, Change);
    return hostPlugin().launch(device, program, stream);
  };
}

void ignoreDivisor(hetcclCommand& command) { command.work.divisor = 1; }
void confuseEncodings(hetcclCommand& command) {
  if (command.work.type == hetcclFloat8e4m3Fnuz) command.work.type = hetcclFloat8e4m3;
}

TEST(Conformance, WrongArithmeticIsFound) {
  EXPECT_THAT(failuresOf(changeCommands<ignoreDivisor>), ElementsAre(HasSubstr("divisor 3")));
  EXPECT_THAT(failuresOf(changeCommands<confuseEncodings>), Contains(HasSubstr("float8e4m3fnuz")));
}

TEST(Conformance, ACheckThatHangsFailsAndEndsTheSuite) {
  const auto hang = [](hetcclPlugin& plugin) {
    plugin.copy = [](hetcclDevice*, void*, const void*, size_t, hetcclStream_t) -> hetcclStatus {
      std::this_thread::sleep_for(std::chrono::hours(1));
      return nullptr;
    };
  };
  EXPECT_THAT(failuresOf(hang, Seconds(0.1)), ElementsAre(HasSubstr("did not end in 0.1 s")));
}

}  // namespace
}  // namespace hetccl
