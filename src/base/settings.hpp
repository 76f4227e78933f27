#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/log.hpp"
#include "base/types.hpp"

namespace hetccl {

using Seconds = std::chrono::duration<double>;

struct Transports {
  bool shm = true;
  bool ipc = true;
  bool tcp = true;
  bool verbs = true;
};

/// Where data from other clusters is added. A cluster that lacks a way uses the next.
enum class ReduceWay { kernel, border, host };

struct AlltoAllSchedule {
  enum class Kind { automatic, linear, pairwise, window, sameOrderWindow, block, bruck, forward, aggregate };
  Kind kind = Kind::automatic;
  int size = 0;  ///< N of window:N and same-order:N, S of block:S.
};

struct PortRange {
  uint16_t first = 0;  ///< 0: any port.
  uint16_t last = 0;
};

/// Every setting. The table in settings.cpp has their names and their meanings.
struct Settings {
  std::string device;  ///< Empty: the one that the process already uses, else the host.
  std::string gates = "auto";
  std::string pluginPath;
  std::string nativeLibrary;  ///< The plugins read it from the environment themselves.
  std::string cluster;
  std::string hostId;
  std::string topologyFile;

  Transports transports;
  bool native = true;
  ReduceWay reduce = ReduceWay::kernel;
  bool pipeline = true;
  AlltoAllSchedule alltoall;
  std::string tuningFile;
  size_t bufferSize = 64 * MiB;

  Seconds timeout{600};
  Seconds warningAfter{30};
  Seconds heartbeatLimit{30};
  Seconds exitAfter{60};
  bool exitOnError = true;
  std::string records;  ///< Empty: a folder of our choice.
  bool trace = false;
  LogLevel logLevel = LogLevel::warning;

  std::vector<std::string> interfaces;  ///< Empty: chosen by us.
  PortRange ports;
  std::string root;
  std::string token;
  int tcpSockets = 0;  ///< For each pair. 0: chosen by us.
  bool pacing = true;

  std::vector<std::string> ibDevices;  ///< NAME or NAME:PORT. Empty: chosen by us.
  std::optional<int> ibGidIndex;
  std::optional<int> ibMtu;
  int ibQueuePairs = 1;
  int ibTrafficClass = 0;
  int ibServiceLevel = 0;
  bool ibDeviceMemory = true;

  /// The defaults, changed by the environment.
  static Settings fromEnvironment();

  /// Sets one by its name, such as HETCCL_TIMEOUT. Throws an error that names the setting and what it accepts.
  void set(std::string_view name, std::string_view value);
};

/// No settings: `hetccl run` tells each process its place with these.
inline constexpr const char* rankVariable = "HETCCL_RANK";
inline constexpr const char* sizeVariable = "HETCCL_WORLD_SIZE";

struct SettingInfo {
  std::string_view name;
  std::string_view help;
  bool agreed;        ///< All ranks must give the same value.
  std::string value;  ///< In one canonical spelling. The token is never shown.
};

/// One row for each setting: for `hetccl doctor`, for the docs, and for comparing ranks.
std::vector<SettingInfo> describe(const Settings& settings);

/// Such as 4096, 64M, 64MiB or 1.5g. Every unit is a power of 1,024.
size_t parseSize(std::string_view text);

AlltoAllSchedule parseSchedule(std::string_view text);
std::string toString(const AlltoAllSchedule& schedule);

}  // namespace hetccl
