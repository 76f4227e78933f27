#pragma once

#include <hetccl/plugin.h>

#include <string>
#include <vector>

#include "base/settings.hpp"

namespace hetccl {

struct DeviceSurvey {
  std::string name;   ///< As HETCCL_DEVICE takes it, such as "cuda:1".
  std::string error;  ///< Why it does not open. Then the rest is empty.
  hetcclDeviceInfo info{};
  std::string native;       ///< Its collective library, such as "NCCL 2.28.9"; empty if it has none.
  std::string nativeError;  ///< Why the library that it should have does not load.
};

struct PluginSurvey {
  std::string name;
  std::string path;   ///< Empty if it is part of the program.
  std::string error;  ///< Why it does not load, or cannot count its devices.
  std::vector<DeviceSurvey> devices;
};

/// Loads every plugin that can be found and opens each of its devices, for `hetccl doctor`.
std::vector<PluginSurvey> surveyPlugins(const Settings& settings);

}  // namespace hetccl
