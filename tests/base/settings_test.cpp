#include "base/settings.hpp"

#include <fstream>
#include <random>

#include "base/expect.hpp"

namespace hetccl::test {
namespace {

std::string shown(const Settings& settings, std::string_view name) {
  for (const SettingInfo& info : describe(settings)) {
    if (info.name == name) return info.value;
  }
  return "(no such setting)";
}

struct Spelling {
  const char* name;
  const char* typed;
  const char* result;
};

TEST(Settings, WhatPeopleTypeGetsOneSpelling) {
  for (const auto& [name, typed, result] : std::initializer_list<Spelling>{
           {"HETCCL_DEVICE", " CUDA : 1\r", "cuda:1"},
           {"HETCCL_DEVICE", "auto", ""},
           {"HETCCL_GATES", "Kernel", "kernel"},
           {"HETCCL_CLUSTER", " Rack A\r\n", "Rack A"},
           {"HETCCL_TRANSPORT", "TCP, shm,", "shm,tcp"},
           {"HETCCL_NATIVE", "False", "off"},
           {"HETCCL_REDUCE", "auto", "kernel"},
           {"HETCCL_REDUCE", "HOST", "host"},
           {"HETCCL_ALLTOALL", "Window: 4", "window:4"},
           {"HETCCL_ALLTOALL", "same-order:2", "same-order:2"},
           {"HETCCL_ALLTOALL", "aggregate", "aggregate"},
           {"HETCCL_BUFFER_SIZE", "1.5 GiB", "1536M"},
           {"HETCCL_BUFFER_SIZE", "262144", "256K"},
           {"HETCCL_BUFFER_SIZE", "64gb", "64G"},
           {"HETCCL_TIMEOUT", "10min", "600"},
           {"HETCCL_TIMEOUT", "500 ms", "0.5"},
           {"HETCCL_LOG", "WARN", "warning"},
           {"HETCCL_IFNAME", "eth0, eth1", "eth0,eth1"},
           {"HETCCL_PORTS", "40000 - 40100", "40000-40100"},
           {"HETCCL_PORTS", "40000", "40000-40000"},
           {"HETCCL_TOKEN", "hush", "(hidden)"},
           {"HETCCL_IB_MTU", "1024", "1024"},
           {"HETCCL_IB_GID_INDEX", "0", "0"},
       }) {
    Settings settings;
    settings.set(name, typed);
    EXPECT_EQ(shown(settings, name), result) << name << "=" << typed;
    settings.set(name, " \r");
    EXPECT_EQ(shown(settings, name), shown({}, name)) << "an empty value is the default";
  }
}

TEST(Settings, BadValueNamesTheSettingAndWhatItAccepts) {
  for (const auto& [name, typed, result] : std::initializer_list<Spelling>{
           {"HETCCL_DEVICE", "../cuda", "a device such as"},
           {"HETCCL_DEVICE", "cuda:-1", "whole number"},
           {"HETCCL_TRANSPORT", "shm,ucx", "shm, ipc, tcp, verbs"},
           {"HETCCL_TRANSPORT", ",", "shm, ipc, tcp, verbs"},
           {"HETCCL_ALLTOALL", "window", "window:N"},
           {"HETCCL_ALLTOALL", "window:0", "from 1"},
           {"HETCCL_ALLTOALL", "bruck:2", "one of"},
           {"HETCCL_BUFFER_SIZE", "64", "256K to 64G"},
           {"HETCCL_BUFFER_SIZE", "65G", "256K to 64G"},
           {"HETCCL_BUFFER_SIZE", "1,5G", "a size such as"},
           {"HETCCL_BUFFER_SIZE", "99999999999999999999999", "a size such as"},
           {"HETCCL_TIMEOUT", "-1", "a time"},
           {"HETCCL_TIMEOUT", "nan", "a time"},
           {"HETCCL_PORTS", "5000-4000", "range of ports"},
           {"HETCCL_PORTS", "70000", "range of ports"},
           {"HETCCL_IB_MTU", "1500", "1024"},
           {"HETCCL_PACING", "maybe", "on, off"},
           {"HETCCL_TIMEOUTS", "1", "not a setting"},
       }) {
    const Spelling spelling{name, typed};
    const std::string error = errorOf([&] { Settings().set(spelling.name, spelling.typed); });
    EXPECT_TRUE(says(error, name));
    EXPECT_TRUE(says(error, result));
  }
}

TEST(Settings, WhateverIsAcceptedReadsBackTheSame) {
  const std::vector<std::string> pieces = {"0", "1", "7", "256", ".",    "k",  "M",   "iB",     "s",
                                           "-", ":", ",", " ",   "auto", "on", "tcp", "window", "\xff"};
  std::mt19937 random(1);
  for (const SettingInfo& info : describe({})) {
    for (int trial = 0; trial < 300; ++trial) {
      std::string typed;
      for (auto count = random() % 4; count > 0; --count) typed += pieces[random() % pieces.size()];
      Settings first;
      if (errorOf([&] { first.set(info.name, typed); }).starts_with("HETCCL")) continue;
      Settings second;
      second.set(info.name, shown(first, info.name));
      ASSERT_EQ(shown(second, info.name), shown(first, info.name)) << info.name << "=" << typed;
    }
  }
}

TEST(Settings, EnvironmentWarnsOnlyOfMisspeltNames) {
  for (const char* name : {"HETCCL_TIMEOUT", "HETCCL_TIMEOUTS", "HETCCL_RANK", "HETCCL_TEST_SEED"})
    setenv(name, "7", 1);
  testing::internal::CaptureStderr();
  EXPECT_EQ(Settings::fromEnvironment().timeout, Seconds(7));
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(says(log, "HETCCL_TIMEOUTS is not a setting"));
  EXPECT_EQ(std::count(log.begin(), log.end(), '\n'), 1) << log;
}

TEST(Settings, DocsHaveTheSameTable) {
  std::string expected;
  for (const SettingInfo& info : describe({})) {
    std::string help;
    for (const char c : info.help) help += c == '*' ? std::string("\\*") : std::string(1, c);
    const std::string value = info.value.empty() ? "" : fmt::format("`{}`", info.value);
    expected += fmt::format("| `{}` | {} | {} | {} |\n", info.name, value, info.agreed ? "yes" : "", help);
  }
  std::string documented;
  std::ifstream page(HETCCL_DOCS "/settings.md");
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with("| `HETCCL_")) documented += line + '\n';
  }
  EXPECT_TRUE(documented == expected) << "docs/settings.md should have:\n" << expected;
}

}  // namespace
}  // namespace hetccl::test
