#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "device/checks/bench.hpp"
#include "device/devices.hpp"
#include "device/host_plugin.hpp"
#include "device/loader.hpp"
#include "device/survey.hpp"

namespace hetccl {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string errorOfOpening(const std::string& name) {
  return errorOf([&] { openDevice(name); });
}

TEST(Device, AJobOnTheProcessorLoadsNoPlugin) {
  if (!vendorsInUse().empty()) GTEST_SKIP() << "an earlier test has loaded a vendor's runtime";
  const auto pluginsMapped = [] {
    int count = 0;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) count += line.find("libhetccl-") != std::string::npos;
    return count;
  };
  const int before = pluginsMapped();
  EXPECT_TRUE(openDevice("")->isHost());
  EXPECT_EQ(pluginsMapped(), before);
}

TEST(Device, TheSameDeviceIsShared) {
  EXPECT_EQ(openDevice("host"), openDevice("host:0"));
  EXPECT_EQ(openDevice("opencl"), openDevice("opencl:0"));
  EXPECT_NE(openDevice("opencl")->arithmetic(), openDevice("host")->arithmetic());
}

TEST(Device, AWrongNameIsExplained) {
  EXPECT_THAT(errorOfOpening("tpu"),
              AllOf(HasSubstr("no plugin 'tpu'"), HasSubstr("opencl"), HasSubstr("libhetccl-tpu.so")));
  EXPECT_THAT(errorOfOpening("host:1"), HasSubstr("no device host:1"));
  EXPECT_THAT(errorOfOpening("opencl:-1"), HasSubstr("no device opencl:-1"));
  for (const char* name : {"host:", "host:x", "host:0x", "host:99999999999"})
    EXPECT_THAT(errorOfOpening(name), HasSubstr("needs a number"));
}

TEST(Loader, AnAddedPluginIsCheckedAndThenFoundByName) {
  static hetcclPlugin plugin = hostPlugin();
  const auto add = [] { addPlugin(plugin); };
  EXPECT_THAT(errorOf(add), HasSubstr("already a plugin named 'host'"));
  plugin.name = "My:Card";
  EXPECT_THAT(errorOf(add), HasSubstr("lower-case"));
  plugin.name = "added";
  plugin.version = 99;
  EXPECT_THAT(errorOf(add), HasSubstr("version 99"));
  plugin.version = HETCCL_PLUGIN_VERSION;
  plugin.copy = nullptr;
  EXPECT_THAT(errorOf(add), HasSubstr("lacks the function copy"));
  plugin.copy = hostPlugin().copy;
  add();
  add();
  EXPECT_EQ(openDevice("added")->name(), "added:0");
}

TEST(Loader, TheSurveySaysWhyAPluginDoesNotLoad) {
  namespace fs = std::filesystem;
  const fs::path folder = fs::path(testing::TempDir()) / fmt::format("hetccl-plugins-{}", getpid());
  fs::create_directory(folder);
  const auto sources = findPlugins("");
  std::ofstream(folder / "libhetccl-text.so") << "not a library";
  fs::create_symlink(std::ranges::find(sources, "opencl", &PluginSource::name)->path, folder / "libhetccl-renamed.so");
  std::map<std::string, PluginSurvey> found;
  for (const PluginSurvey& plugin : surveyPlugins({.pluginPath = ":/no/such/folder:" + folder.string()}))
    found[plugin.name] = plugin;
  fs::remove_all(folder);

  EXPECT_THAT(found["text"].error, HasSubstr("cannot load the text plugin"));
  EXPECT_THAT(found["renamed"].error, HasSubstr("calls itself 'opencl'"));
  ASSERT_EQ(found["host"].devices.size(), 1U);
  EXPECT_THAT(found["host"].devices[0].info.model, HasSubstr("processor"));
  ASSERT_FALSE(found["opencl"].devices.empty());
  EXPECT_EQ(found["opencl"].devices[0].error, "");
}

TEST(Streams, ADestroyedStreamStillEndsItsWork) {
  for (const char* name : {"host", "opencl"}) {
    const auto device = openDevice(name);
    conformance::Bench bench(*device);
    uint32_t* gate = bench.flag(0);
    const hetcclCommand command{.await = gate, .lower = gate};
    const hetcclLane lane{&command, 1};
    device->launch({&lane, 1}, device->ownedStream().get());
    device->raise(*gate);
    bench.awaitLowering(gate);
  }
}

/// Each rank enqueues while its proxy raises, so flags come before, during and after the launch that awaits them.
TEST(Streams, NoFlagIsMissedWhileThreadsRace) {
  constexpr int programs = 500;
  for (const char* name : {"host", "opencl"}) {
    const auto device = openDevice(name);
    const auto runRank = [&] {
      conformance::Bench bench(*device);
      const std::array gates = {bench.flag(0), bench.flag(0)};
      const std::jthread proxy([&] {
        for (int turn = 0; turn < 2 * programs; ++turn) {
          bench.awaitLowering(gates[turn % 2]);
          device->raise(*gates[turn % 2]);
        }
      });
      const int32_t one = 1;
      std::array<int32_t, 2> totals{};
      const auto increment = [&](int lane) {
        const hetcclWork work{.count = 1, .type = hetcclInt32, .scaledInput = -1};
        return hetcclCommand{hetcclCommandReduce, gates[lane], gates[lane],
                             bench.withOperands(work, {&totals[lane], &one}, {&totals[lane]})};
      };
      for (int program = 0; program < programs; ++program) bench.launch({{increment(0)}, {increment(1)}});
      bench.synchronize();
      EXPECT_THAT(totals, testing::Each(programs)) << name;
    };
    const std::jthread other(runRank);
    runRank();
  }
}

}  // namespace
}  // namespace hetccl
