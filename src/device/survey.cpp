#include "device/survey.hpp"

#include "device/device.hpp"
#include "device/loader.hpp"

namespace hetccl {
namespace {

DeviceSurvey surveyDevice(const hetcclPlugin& plugin, int index, const std::string& gates) {
  DeviceSurvey survey{.name = deviceName(plugin, index)};
  try {
    const Device device(plugin, index, gates);
    survey.info = device.info();
    if (!plugin.nativeLoad) return survey;
    hetcclNativeInfo native{};
    if (const hetcclStatus cause = plugin.nativeLoad(device.handle(), &native)) {
      survey.nativeError = cause;
    } else {
      survey.native = native.name;
    }
  } catch (const Error& error) {
    survey.error = error.what();
  }
  return survey;
}

}  // namespace

std::vector<PluginSurvey> surveyPlugins(const Settings& settings) {
  std::vector<PluginSurvey> surveys;
  for (const PluginSource& source : findPlugins(settings.pluginPath)) {
    PluginSurvey& survey = surveys.emplace_back(PluginSurvey{source.name, source.path});
    try {
      const hetcclPlugin& plugin = loadPlugin(source.name, settings.pluginPath);
      const int count = countDevices(plugin);
      for (int index = 0; index < count; ++index) survey.devices.push_back(surveyDevice(plugin, index, settings.gates));
    } catch (const Error& error) {
      survey.error = error.what();
    }
  }
  return surveys;
}

}  // namespace hetccl
