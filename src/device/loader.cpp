#include "device/loader.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "device/host_plugin.hpp"

namespace hetccl {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view pluginPrefix = "libhetccl-";

/// The plugins that are part of the program.
struct BuiltInPlugins {
  std::mutex mutex;
  std::vector<const hetcclPlugin*> all{&hostPlugin()};

  const hetcclPlugin* find(std::string_view name) const {
    const auto found = std::ranges::find_if(all, [&](const hetcclPlugin* plugin) { return plugin->name == name; });
    return found == all.end() ? nullptr : *found;
  }
};

BuiltInPlugins& builtInPlugins() {
  static BuiltInPlugins plugins;
  return plugins;
}

/// The folder of the library or program that holds this code.
fs::path findOwnFolder() {
  Dl_info info{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&addPlugin), &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  std::error_code unreadable;
  return fs::canonical(object && *object->l_name ? object->l_name : "/proc/self/exe", unreadable).parent_path();
}

/// Found at load time: the library's path may be relative to a working directory that changes later.
const fs::path ownFolder = findOwnFolder();

std::vector<std::string> pluginFolders(std::string_view pluginPath) {
  std::vector<std::string> folders = splitAt(pluginPath, ":");
  if (ownFolder.empty()) return folders;
  if (ownFolder.filename() != "bin") {
    folders.push_back(ownFolder / "hetccl");
    return folders;
  }
  // A program that holds this code itself: in the build tree, or installed.
  for (const std::string_view libraries : std::set<std::string_view>{"lib", HETCCL_INSTALL_LIBDIR})
    folders.push_back(ownFolder.parent_path() / libraries / "hetccl");
  return folders;
}

void validatePlugin(const hetcclPlugin* plugin, std::string_view source) {
  if (!plugin) throw Error(hetcclInvalidArgument, "{} gave no plugin", source);
  if (plugin->version != HETCCL_PLUGIN_VERSION)
    throw Error(hetcclInvalidArgument, "{} was built for version {} of the plugin interface, but this is version {}",
                source, plugin->version, HETCCL_PLUGIN_VERSION);
  const std::string_view name = plugin->name ? plugin->name : "";
  if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string_view::npos)
    throw Error(hetcclInvalidArgument, "{} is named '{}': use lower-case letters, digits, _ and -", source, name);

  const auto require = [&](bool present, std::string_view function) {
    if (!present) throw Error(hetcclInvalidArgument, "{} lacks the function {}", source, function);
  };
  require(plugin->countDevices, "countDevices");
  require(plugin->open, "open");
  require(plugin->close, "close");
  require(plugin->allocate, "allocate");
  require(plugin->free, "free");
  require(plugin->copy, "copy");
  require(plugin->createStream, "createStream");
  require(plugin->destroyStream, "destroyStream");
  require(plugin->queryStream, "queryStream");
  require(!plugin->pin || plugin->unpin, "unpin, which comes with pin");
  require(!plugin->exportIpc || (plugin->openIpc && plugin->closeIpc),
          "openIpc or closeIpc, which come with exportIpc");
  require(!plugin->nativeLoad || (plugin->nativeMakeId && plugin->nativeCreate && plugin->nativeRun &&
                                  plugin->nativeCheck && plugin->nativeDestroy),
          "nativeMakeId, nativeCreate, nativeRun, nativeCheck or nativeDestroy, which come with nativeLoad");
}

const hetcclPlugin& loadPluginFile(const PluginSource& source) {
  void* library = dlopen(source.path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) throw Error(hetcclSystemError, "cannot load the {} plugin: {}", source.name, dlerror());
  const auto get = reinterpret_cast<decltype(&hetcclGetPlugin)>(dlsym(library, "hetcclGetPlugin"));
  if (!get) throw Error(hetcclInvalidArgument, "{} does not export hetcclGetPlugin", source.path);
  const hetcclPlugin* plugin = get();
  validatePlugin(plugin, source.path);
  if (plugin->name != source.name)
    throw Error(hetcclInvalidArgument, "{} calls itself '{}' and not '{}'", source.path, plugin->name, source.name);
  return *plugin;
}

bool isLibraryLoaded(std::string_view stem) {
  const auto matches = [](dl_phdr_info* object, size_t, void* wanted) -> int {
    const std::string_view path = object->dlpi_name;
    return path.substr(path.rfind('/') + 1).starts_with(*static_cast<std::string_view*>(wanted));
  };
  return dl_iterate_phdr(matches, &stem) != 0;
}

}  // namespace

std::vector<PluginSource> findPlugins(std::string_view pluginPath) {
  std::vector<PluginSource> sources;
  {
    const std::lock_guard lock(builtInPlugins().mutex);
    for (const hetcclPlugin* plugin : builtInPlugins().all) sources.push_back({plugin->name, ""});
  }
  for (const std::string& folder : pluginFolders(pluginPath)) {
    const size_t known = sources.size();
    std::error_code unreadable;
    for (const auto& file : fs::directory_iterator(folder, unreadable)) {
      const std::string stem = file.path().stem();
      if (file.path().extension() != ".so" || !stem.starts_with(pluginPrefix)) continue;
      const std::string name = stem.substr(pluginPrefix.size());
      if (std::ranges::count(sources, name, &PluginSource::name) == 0) sources.push_back({name, file.path()});
    }
    std::ranges::sort(sources.begin() + known, sources.end(), {}, &PluginSource::name);
  }
  return sources;
}

const hetcclPlugin& loadPlugin(std::string_view name, std::string_view pluginPath) {
  {
    const std::lock_guard lock(builtInPlugins().mutex);
    if (const hetcclPlugin* plugin = builtInPlugins().find(name)) return *plugin;
  }
  std::vector<std::string> others;
  for (const PluginSource& source : findPlugins(pluginPath)) {
    if (source.name == name) return loadPluginFile(source);
    others.push_back(source.name);
  }
  throw Error(hetcclInvalidArgument, "there is no plugin '{}', only {}: {}{}.so is not in {} (see HETCCL_PLUGIN_PATH)",
              name, fmt::join(others, ", "), pluginPrefix, name, fmt::join(pluginFolders(pluginPath), " or "));
}

void addPlugin(const hetcclPlugin& plugin) {
  validatePlugin(&plugin, "the added plugin");
  const std::lock_guard lock(builtInPlugins().mutex);
  const hetcclPlugin* namesake = builtInPlugins().find(plugin.name);
  if (namesake == &plugin) return;
  if (namesake) throw Error(hetcclInvalidArgument, "there is already a plugin named '{}'", plugin.name);
  builtInPlugins().all.push_back(&plugin);
}

std::vector<std::string_view> vendorsInUse() {
  std::vector<std::string_view> vendors;
  if (isLibraryLoaded("libcuda.so")) vendors.emplace_back("cuda");
  if (isLibraryLoaded("libamdhip64")) vendors.emplace_back("hip");
  return vendors;
}

}  // namespace hetccl
