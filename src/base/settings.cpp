#include "base/settings.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/values.hpp"

namespace hetccl {
namespace {

enum class Scope { rank, job };

struct SettingRow {
  std::string_view name;
  Scope scope;
  std::string_view help;
  void (*parse)(Settings&, std::string_view);
  std::string (*print)(const Settings&);
};

template <auto field, class Kind>
constexpr SettingRow row(std::string_view name, Scope scope, std::string_view help) {
  return {name, scope, help,
          [](Settings& settings, std::string_view text) {
            settings.*field = text.empty() ? Settings{}.*field : Kind::parse(text);
          },
          [](const Settings& settings) { return Kind::print(settings.*field); }};
}

constexpr auto settingRows = [] {
  using namespace values;
  using enum Scope;
  using S = Settings;
  return std::array{
      row<&S::device, DeviceName>(
          "HETCCL_DEVICE", rank,
          "host, cuda[:N], hip[:N], opencl[:N] or a plugin's name. Unset: the device already in use, else host."),
      row<&S::gates, Gates>("HETCCL_GATES", rank, "How a device waits for the host: auto, flags, kernel or callback."),
      row<&S::pluginPath, Text>("HETCCL_PLUGIN_PATH", rank, "More folders to search for plugins, with colons between."),
      row<&S::nativeLibrary, Text>("HETCCL_NATIVE_LIBRARY", rank,
                                   "The path of NCCL or RCCL, read from the environment only. Unset: searched for."),
      row<&S::cluster, Text>("HETCCL_CLUSTER", rank, "Ranks with different labels are treated as different vendors."),
      row<&S::hostId, Text>("HETCCL_HOSTID", rank, "Ranks with different labels are treated as different machines."),
      row<&S::topologyFile, Text>("HETCCL_TOPOLOGY", job, "A topology file that corrects the NICs that were found."),
      row<&S::transports, TransportSet>("HETCCL_TRANSPORT", job, "The transports allowed, of shm, ipc, tcp and verbs."),
      row<&S::native, Switch>("HETCCL_NATIVE", job, "Use the vendor's own library inside a cluster."),
      row<&S::reduce, Reduce>(
          "HETCCL_REDUCE", job,
          "Where clusters' data is added: kernel (or auto), border or host. A cluster that lacks one uses the next."),
      row<&S::pipeline, Switch>("HETCCL_PIPELINE", job, "Overlap the stages inside and between clusters."),
      row<&S::alltoall, Schedule>(
          "HETCCL_ALLTOALL", job,
          "The schedule: auto, linear, pairwise, window:N, same-order:N, block:S, bruck, forward or aggregate."),
      row<&S::tuningFile, Text>("HETCCL_TUNING", job, "A tuning file that chooses among the algorithms."),
      row<&S::bufferSize, BufferSize>("HETCCL_BUFFER_SIZE", job,
                                      "The staging budget of one rank in one communicator, from 256K to 64G."),
      row<&S::timeout, Duration>("HETCCL_TIMEOUT", rank,
                                 "Seconds that creation or an operation may wait without progress."),
      row<&S::warningAfter, Duration>("HETCCL_WARN_AFTER", rank,
                                      "Seconds without progress after which a warning says who is late."),
      row<&S::heartbeatLimit, Duration>("HETCCL_HEARTBEAT", rank,
                                        "Seconds of silence after which a rank counts as frozen or cut off."),
      row<&S::exitOnError, Switch>("HETCCL_EXIT_ON_ERROR", rank,
                                   "End the process if an error has held a stream for HETCCL_EXIT_AFTER."),
      row<&S::exitAfter, Duration>("HETCCL_EXIT_AFTER", rank,
                                   "Seconds that the application has to release such a stream."),
      row<&S::records, Text>(
          "HETCCL_RECORDS", rank,
          "The folder for flight records and traces, or off. Unset: hetccl-UID in the temporary folder."),
      row<&S::trace, Switch>("HETCCL_TRACE", rank, "Write a Perfetto trace of every chunk when the communicator ends."),
      row<&S::logLevel, Level>("HETCCL_LOG", rank, "What goes to standard error: debug, info, warning, error or off."),
      row<&S::interfaces, Names>(
          "HETCCL_IFNAME", rank,
          "The interfaces to use, such as eth0,eth1, ens* or an address. Unset: the one that reaches rank 0."),
      row<&S::ports, Ports>("HETCCL_PORTS", rank, "The TCP ports to listen on, such as 40000-40100."),
      row<&S::root, Text>("HETCCL_ROOT", rank, "HOST[:PORT] of rank 0, where ranks meet in hetcclCommInitFromEnv."),
      row<&S::token, Hidden>("HETCCL_TOKEN", rank,
                             "The job's secret for hetcclCommInitFromEnv. Required across machines."),
      row<&S::tcpSockets, SocketCount>("HETCCL_TCP_SOCKETS", job, "TCP sockets for each pair of ranks, up to 16."),
      row<&S::pacing, Switch>("HETCCL_PACING", job, "Pace senders, so that many to one do not overflow a switch."),
      row<&S::ibDevices, Names>("HETCCL_IB_DEVICES", rank,
                                "The RDMA ports to use, such as mlx5_0,mlx5_1:1 or mlx5*. Unset: all active ones."),
      row<&S::ibGidIndex, OrAuto<Integer<0, 255>>>("HETCCL_IB_GID_INDEX", rank, "The GID to use on each RDMA port."),
      row<&S::ibMtu, OrAuto<Mtu>>("HETCCL_IB_MTU", rank, "The RDMA path MTU: 256, 512, 1024, 2048 or 4096."),
      row<&S::ibQueuePairs, Integer<1, 16>>("HETCCL_IB_QUEUE_PAIRS", job,
                                            "Queue pairs for each pair of ranks and ports, up to 16."),
      row<&S::ibTrafficClass, Integer<0, 255>>("HETCCL_IB_TRAFFIC_CLASS", rank, "The RDMA traffic class, 0 to 255."),
      row<&S::ibServiceLevel, Integer<0, 15>>("HETCCL_IB_SERVICE_LEVEL", rank, "The RDMA service level, 0 to 15."),
      row<&S::ibDeviceMemory, Switch>("HETCCL_IB_DEVICE_MEMORY", rank,
                                      "Let RDMA reach device memory directly where it can."),
  };
}();

const SettingRow* findSetting(std::string_view name) {
  const std::string wanted = lowerCase(trim(name));
  const auto* found = std::find_if(settingRows.begin(), settingRows.end(),
                                   [&](const SettingRow& known) { return lowerCase(known.name) == wanted; });
  return found == settingRows.end() ? nullptr : found;
}

void warnOfUnknownVariables() {
  for (char** entry = environ; entry && *entry; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view name = variable.substr(0, variable.find('='));
    if (!name.starts_with("HETCCL_") || name.starts_with("HETCCL_TEST_")) continue;
    if (name == rankVariable || name == sizeVariable) continue;
    if (const SettingRow* known = findSetting(name); !known || known->name != name) {
      log(LogLevel::warning, "{} is not a setting and has no effect; hetccl doctor lists the settings", name);
    }
  }
}

}  // namespace

Settings Settings::fromEnvironment() {
  Settings settings;
  for (const SettingRow& known : settingRows) settings.set(known.name, environmentValue(known.name.data()));
  static std::once_flag warned;
  if (settings.logLevel <= LogLevel::warning) std::call_once(warned, warnOfUnknownVariables);
  return settings;
}

void Settings::set(std::string_view name, std::string_view value) {
  constexpr size_t longestValue = 64 * KiB;
  const SettingRow* known = findSetting(name);
  if (!known) {
    throw Error(hetcclInvalidArgument, "'{}' is not a setting; hetccl doctor lists the settings", name.substr(0, 100));
  }
  if (value.size() > longestValue) {
    throw Error(hetcclInvalidArgument, "{}: the value is longer than {} bytes", known->name, longestValue);
  }
  try {
    known->parse(*this, trim(value));
  } catch (const Error& error) {
    throw Error(error.code(), "{}: {}", known->name, error.what());
  }
}

std::vector<SettingInfo> describe(const Settings& settings) {
  std::vector<SettingInfo> rows;
  rows.reserve(settingRows.size());
  for (const SettingRow& known : settingRows) {
    rows.push_back({known.name, known.help, known.scope == Scope::job, known.print(settings)});
  }
  return rows;
}

}  // namespace hetccl
