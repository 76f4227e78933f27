#include "native_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>
#include <tuple>
#include <vector>

namespace hetccl::gpu {
namespace {

using Path = std::filesystem::path;

std::vector<Path> loadedLibraries() {
  std::vector<Path> paths;
  const auto add = [](dl_phdr_info* library, size_t, void* list) {
    static_cast<std::vector<Path>*>(list)->emplace_back(library->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(add, &paths);
  return paths;
}

/// The folders that the dynamic loader would search for the program, apart from its cache.
std::vector<Path> loaderFolders() {
  void* program = dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo size{};
  if (dlinfo(program, RTLD_DI_SERINFOSIZE, &size) != 0) return {};
  std::vector<Dl_serinfo> storage(size.dls_size / sizeof size + 1, size);
  if (dlinfo(program, RTLD_DI_SERINFO, storage.data()) != 0) return {};
  const std::span<Dl_serpath> entries(&storage[0].dls_serpath[0], size.dls_cnt);
  std::vector<Path> folders;
  folders.reserve(entries.size());
  for (const Dl_serpath& entry : entries) folders.emplace_back(entry.dls_name);
  return folders;
}

/// Best first. Once our stand-in is loaded, the bare name leads to it, so the search is made here, by path.
std::vector<Path> candidates() {
  if (const char* given = std::getenv("HETCCL_NATIVE_LIBRARY"); given && *given) return {given};
  const vendor::Traits& traits = vendor::traits;
  std::vector<Path> paths;
  std::vector<Path> folders;
  for (const Path& library : loadedLibraries()) {
    if (library.filename().string().starts_with(traits.nativeStem)) paths.push_back(library);
    Path above;
    for (const Path& part : library) {
      above /= part;
      if (part == "site-packages" || part == "dist-packages") folders.push_back(above / traits.wheelFolder);
    }
  }
  const std::vector<Path> standard = loaderFolders();
  folders.insert(folders.end(), standard.begin(), standard.end());
  folders.insert(folders.end(), {"/usr/local/lib", traits.nativeFolder});
  for (const Path& folder : folders) {
    for (const Path& path : {folder / traits.nativeFile, folder / traits.nativeStem}) {
      if (std::error_code ignored; exists(path, ignored)) paths.push_back(path);
    }
  }
  paths.insert(paths.end(), {traits.nativeFile, traits.nativeStem});
  return paths;
}

template <class Function>
void bindSymbol(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (!function) throw std::runtime_error(std::string("it lacks ") + name);
}

NativeLibrary bindSymbols(void* handle) {
  NativeLibrary library{handle};
  bindSymbol(handle, "ncclGetVersion", library.getVersion);
  bindSymbol(handle, "ncclGetUniqueId", library.getUniqueId);
  bindSymbol(handle, "ncclGetErrorString", library.getErrorString);
  bindSymbol(handle, "ncclGetLastError", library.getLastError);
  bindSymbol(handle, "ncclCommInitRank", library.commInitRank);
  bindSymbol(handle, "ncclCommGetAsyncError", library.commGetAsyncError);
  bindSymbol(handle, "ncclCommDestroy", library.commDestroy);
  bindSymbol(handle, "ncclCommAbort", library.commAbort);
  bindSymbol(handle, "ncclGroupStart", library.groupStart);
  bindSymbol(handle, "ncclGroupEnd", library.groupEnd);
  bindSymbol(handle, "ncclAllReduce", library.allReduce);
  bindSymbol(handle, "ncclReduce", library.reduce);
  bindSymbol(handle, "ncclReduceScatter", library.reduceScatter);
  bindSymbol(handle, "ncclAllGather", library.allGather);
  bindSymbol(handle, "ncclBroadcast", library.broadcast);
  bindSymbol(handle, "ncclSend", library.send);
  bindSymbol(handle, "ncclRecv", library.recv);
  return library;
}

/// The library calls some of its own exports through the dynamic loader. Where another library already offers those
/// names to everybody, deep binding keeps the calls at home. It is not used otherwise, since it also bypasses a
/// preloaded allocator and the sanitizers.
NativeLibrary loadFrom(const Path& path) {
  const void* global = dlsym(RTLD_DEFAULT, "ncclGetUniqueId");
  using Handle = std::unique_ptr<void, int (*)(void*)>;
  Handle handle(dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD), dlclose);
  const bool wasLoaded = handle != nullptr;
  if (!wasLoaded) handle.reset(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | (global ? RTLD_DEEPBIND : 0)));
  if (!handle) throw std::runtime_error(dlerror());
  // The stand-in depends on libhetccl, and dlsym searches dependencies.
  if (dlsym(handle.get(), "hetcclGetVersion")) throw std::runtime_error("it is hetccl's own stand-in");
  if (wasLoaded && global && global != dlsym(handle.get(), "ncclGetUniqueId")) {
    throw std::runtime_error("the program loaded it behind another library of the same names");
  }
  const NativeLibrary library = bindSymbols(handle.get());
  std::ignore = handle.release();
  return library;
}

NativeLibrary loadFirst() {
  std::string causes;
  for (const Path& path : candidates()) {
    try {
      return loadFrom(path);
    } catch (const std::runtime_error& error) {
      causes += "; " + path.string() + ": " + error.what();
    }
  }
  throw std::runtime_error(std::string("found no ") + vendor::traits.nativeName +
                           " (HETCCL_NATIVE_LIBRARY can name its file)" + causes);
}

}  // namespace

const NativeLibrary& NativeLibrary::get() {
  static const NativeLibrary library = loadFirst();
  return library;
}

void NativeLibrary::check(int result, const char* call) const {
  if (result == 0) return;
  const std::string detail = getLastError(nullptr);
  throw std::runtime_error(std::string(call) + ": " + getErrorString(result) + (detail.empty() ? "" : ": " + detail));
}

}  // namespace hetccl::gpu
