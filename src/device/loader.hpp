#pragma once

#include <hetccl/plugin.h>

#include <string>
#include <string_view>
#include <vector>

namespace hetccl {

/// The plugin of that name: the host, one that was added, or libhetccl-NAME.so, which is looked for in `pluginPath`
/// (folders between colons) and then in the folder hetccl/ beside this library. A plugin is never unloaded.
const hetcclPlugin& loadPlugin(std::string_view name, std::string_view pluginPath);

/// Makes a plugin that is part of the program known by its name. It must stay valid until the process ends.
void addPlugin(const hetcclPlugin& plugin);

struct PluginSource {
  std::string name;
  std::string path;  ///< Empty if it is part of the program.
};

/// All that loadPlugin would find, the host first. Nothing is loaded.
std::vector<PluginSource> findPlugins(std::string_view pluginPath);

/// The vendors, of cuda and hip, whose runtime this process has loaded by itself.
std::vector<std::string_view> vendorsInUse();

}  // namespace hetccl
