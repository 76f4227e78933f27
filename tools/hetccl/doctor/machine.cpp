#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/interfaces.hpp"
#include "common/files.hpp"
#include "device/conformance.hpp"
#include "device/host_reduce.hpp"
#include "device/survey.hpp"
#include "doctor/doctor.hpp"
#include "topology/discovery.hpp"

namespace hetccl {
namespace {

namespace fs = std::filesystem;

/// This program has its own copy of the loader, which must look where the library's does.
Settings withLibrarysPlugins(Settings settings) {
  settings.pluginPath += ":" + (libraryPath().parent_path() / "hetccl").string();
  return settings;
}

void printDevice(const DeviceSurvey& device) {
  if (!device.error.empty()) return fmt::print("    {} does not open: {}\n", device.name, device.error);
  fmt::print("    {}: {}", device.name, device.info.model);
  if (*device.info.pciAddress) fmt::print(", at {}", device.info.pciAddress);
  if (!device.info.launches) fmt::print("; its calls block");
  if (device.info.reduceTypes == 0) fmt::print("; no reduce kernel");
  if (!device.native.empty()) fmt::print("; {}", device.native);
  if (!device.nativeError.empty()) fmt::print("; no vendor library: {}", device.nativeError);
  fmt::print("\n");
}

void printPlugins(const Settings& settings) {
  fmt::print("\nDevices\n");
  for (const PluginSurvey& plugin : surveyPlugins(settings)) {
    fmt::print("  {} ({})\n", plugin.name, plugin.path.empty() ? "built in" : plugin.path);
    if (!plugin.error.empty()) fmt::print("    unavailable: {}\n", plugin.error);
    if (plugin.error.empty() && plugin.devices.empty()) fmt::print("    no device\n");
    for (const DeviceSurvey& device : plugin.devices) printDevice(device);
  }
}

void printNics(Settings settings) {
  fmt::print("\nNICs{}\n",
             settings.interfaces.empty() ? " (a job uses the interface that reaches rank 0, and RDMA)" : "");
  if (settings.interfaces.empty()) settings.interfaces = {"*"};
  const std::vector<Nic> nics = findNics(settings, "");
  for (const Nic& nic : nics) {
    std::vector<std::string> facts = nic.addresses;
    if (nic.speed > 0) facts.push_back(fmt::format("{:g} Gbit/s", nic.speed * 8e-9));
    if (!nic.rdmaPort.empty()) facts.push_back("RDMA on " + nic.rdmaPort);
    fmt::print("  {}: {}\n", nic.name, fmt::join(facts, ", "));
  }
  if (std::all_of(nics.begin(), nics.end(), [](const Nic& nic) { return nic.rdmaPort.empty(); })) {
    fmt::print("  no RDMA: {}\n",
               settings.transports.verbs ? "no port is active" : "HETCCL_TRANSPORT leaves verbs out");
  }
}

void printSettings(const Settings& settings, bool all) {
  fmt::print("\nSettings{}\n", all ? "" : " that differ from their defaults (--all-settings lists all)");
  const std::vector<SettingInfo> defaults = describe(Settings());
  const std::vector<SettingInfo> rows = describe(settings);
  for (size_t row = 0; row < rows.size(); ++row) {
    if (all || rows[row].value != defaults[row].value) fmt::print("  {}={}\n", rows[row].name, rows[row].value);
    if (all) fmt::print("      {}\n", rows[row].help);
  }
}

}  // namespace

void examineMachine(bool allSettings) {
  const Settings settings = Settings::fromEnvironment();
  fmt::print("hetccl {}.{}.{} ({}) on {}; host reductions use {}\n", HETCCL_MAJOR, HETCCL_MINOR, HETCCL_PATCH,
             libraryPath().string(), hostName(), hostInstructionSet());
  printPlugins(withLibrarysPlugins(settings));
  printNics(settings);
  printSettings(settings, allSettings);
  fmt::print("\nA rank would run on {}.\n", Device::open(withLibrarysPlugins(settings))->name());
}

bool examinePlugin(const std::string& nameOrPath) {
  Settings settings = withLibrarysPlugins(Settings::fromEnvironment());
  std::string name = nameOrPath;
  if (const fs::path path = nameOrPath; path.has_parent_path() || path.extension() == ".so") {
    constexpr std::string_view prefix = "libhetccl-";
    // Otherwise a plugin of that name from another folder would be checked in its place.
    if (!fs::is_regular_file(path)) throw Error(hetcclInvalidArgument, "{} is no file", nameOrPath);
    if (!path.stem().string().starts_with(prefix) || path.extension() != ".so") {
      throw Error(hetcclInvalidArgument, "a plugin's file is named {}NAME.so, unlike {}", prefix, nameOrPath);
    }
    name = path.stem().string().substr(prefix.size());
    settings.pluginPath = fs::absolute(path).parent_path();
  }
  settings.set("HETCCL_DEVICE", name);

  std::array<int, 3> counts{};  // By outcome.
  checkConformance(Device::open(settings), [&](const CheckResult& check) {
    constexpr std::array words = {"passed", "FAILED", "skipped"};
    const auto outcome = static_cast<size_t>(check.outcome);
    ++counts[outcome];
    fmt::print("{:8}{}{}{}\n", words[outcome], check.name, check.detail.empty() ? "" : ": ", check.detail);
    std::fflush(stdout);  // The next check may crash in the plugin.
  });
  const auto [passed, failed, skipped] = counts;
  fmt::print("{} passed, {} failed, {} skipped\n", passed, failed, skipped);
  return failed == 0;
}

}  // namespace hetccl
