#include "device/device.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <tuple>

#include "base/backoff.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "device/host_plugin.hpp"
#include "device/inline_launch.hpp"
#include "device/loader.hpp"

namespace hetccl {
namespace {

struct DeviceChoice {
  const hetcclPlugin* plugin;
  int index;
};

int currentIndex(const hetcclPlugin& plugin) { return plugin.currentDevice ? plugin.currentDevice() : -1; }

DeviceChoice namedDevice(std::string_view name, std::string_view pluginPath) {
  const size_t colon = name.find(':');
  const hetcclPlugin& plugin = loadPlugin(name.substr(0, colon), pluginPath);
  if (colon == std::string_view::npos) return {&plugin, std::max(currentIndex(plugin), 0)};
  if (const auto index = parseNumber<int>(name.substr(colon + 1))) return {&plugin, *index};
  throw Error(hetcclInvalidArgument, "the device '{}' needs a number after its colon", name);
}

/// Only a runtime that is loaded can be in use, so a job on the processor loads no plugin.
DeviceChoice deviceInUse(std::string_view pluginPath) {
  for (const std::string_view vendor : vendorsInUse()) {
    try {
      const hetcclPlugin& plugin = loadPlugin(vendor, pluginPath);
      if (const int index = currentIndex(plugin); index >= 0) return {&plugin, index};
    } catch (const Error& error) {
      log(LogLevel::warning, "this process has loaded {}, but hetccl can take only host memory: {}", vendor,
          error.what());
    }
  }
  return {&hostPlugin(), 0};
}

/// For destructors, which cannot throw.
void warnOf(hetcclStatus status, const Device& device, std::string_view what) {
  if (status) log(LogLevel::warning, "{}: {}: {}", device.name(), what, status);
}

}  // namespace

std::string deviceName(const hetcclPlugin& plugin, int index) {
  return &plugin == &hostPlugin() && index == 0 ? plugin.name : fmt::format("{}:{}", plugin.name, index);
}

int countDevices(const hetcclPlugin& plugin) {
  int count = 0;
  if (const hetcclStatus cause = plugin.countDevices(&count))
    throw Error(hetcclUnhandledCudaError, "{}: counting devices: {}", plugin.name, cause);
  return count;
}

std::shared_ptr<Device> Device::open(const Settings& settings) {
  const auto [plugin, index] =
      settings.device.empty() ? deviceInUse(settings.pluginPath) : namedDevice(settings.device, settings.pluginPath);

  static std::mutex mutex;
  static std::map<std::tuple<const hetcclPlugin*, int, std::string>, std::weak_ptr<Device>> opened;
  const std::lock_guard lock(mutex);
  auto& known = opened[{plugin, index, settings.gates}];
  auto device = known.lock();
  if (!device) known = device = std::make_shared<Device>(*plugin, index, settings.gates);
  return device;
}

Device::Device(const hetcclPlugin& plugin, int index, const std::string& gates)
    : plugin_(plugin), name_(deviceName(plugin, index)) {
  if (const int count = countDevices(plugin); index < 0 || index >= count)
    throw Error(hetcclInvalidArgument, "there is no device {}: the {} plugin finds {}", name_, plugin.name, count);
  check(plugin.open(index, gates.c_str(), &handle_, &info_), "opening the device");
  info_.model[sizeof info_.model - 1] = info_.pciAddress[sizeof info_.pciAddress - 1] = '\0';
  if (!plugin.launch) info_.launches = 0;
  if (!info_.launches) info_.reduceTypes = 0;
  if (info_.copiesRows && !(info_.launches && plugin.fan && plugin.sort)) {
    plugin.close(handle_);
    throw Error(hetcclInvalidArgument, "{} sets copiesRows, which needs launches and the functions fan and sort",
                name_);
  }
}

Device::~Device() { plugin_.close(handle_); }

std::string Device::arithmetic() const {
  // A device that cannot reduce leaves it to the host, whose bits are the same on every processor.
  if (isHost() || info_.reduceTypes == 0) return hostPlugin().name;
  return fmt::format("{} {}", plugin_.name, info_.model);
}

void Device::check(hetcclStatus status, std::string_view what) const {
  if (status) throw Error(isHost() ? hetcclSystemError : hetcclUnhandledCudaError, "{}: {}: {}", name_, what, status);
}

Device::Memory Device::allocate(size_t bytes) {
  void* memory = nullptr;
  if (const hetcclStatus cause = plugin_.allocate(handle_, std::max<size_t>(bytes, 1), &memory))
    check(cause, fmt::format("allocating {} bytes", bytes));
  return {static_cast<std::byte*>(memory),
          [this](std::byte* owned) { warnOf(plugin_.free(handle_, owned), *this, "freeing memory"); }};
}

Device::Memory Device::pin(std::span<std::byte> pages) {
  if (!plugin_.pin || pages.empty()) return {pages.data(), [](std::byte*) {}};
  if (const hetcclStatus cause = plugin_.pin(handle_, pages.data(), pages.size()))
    check(cause, fmt::format("pinning {} bytes", pages.size()));
  return {pages.data(), [this](std::byte* pinned) { plugin_.unpin(handle_, pinned); }};
}

bool Device::isHostMemory(const void* memory) const {
  return plugin_.isHostMemory && plugin_.isHostMemory(handle_, memory);
}

void Device::copy(void* to, const void* from, size_t bytes, hetcclStream_t stream) {
  if (bytes > 0 && to != from) check(plugin_.copy(handle_, to, from, bytes, stream), "copying");
}

hetcclStream_t Device::createStream() {
  hetcclStream_t stream = nullptr;
  check(plugin_.createStream(handle_, &stream), "creating a stream");
  return stream;
}

void Device::destroyStream(hetcclStream_t stream) {
  if (stream) check(plugin_.destroyStream(handle_, stream), "destroying a stream");
}

Device::Stream Device::ownedStream() {
  return {createStream(), [this](hetcclStream_t owned) {
            warnOf(plugin_.destroyStream(handle_, owned), *this, "destroying a stream");
          }};
}

bool Device::idle(hetcclStream_t stream) {
  int idle = 0;
  check(plugin_.queryStream(handle_, stream, &idle), "querying a stream");
  return idle != 0;
}

void Device::drain(hetcclStream_t stream) {
  for (Backoff backoff; !idle(stream);) backoff.pause();
}

uint64_t Device::captureId(hetcclStream_t stream) {
  uint64_t id = 0;
  if (plugin_.captureId) check(plugin_.captureId(handle_, stream, &id), "asking whether a stream is being captured");
  return id;
}

void Device::launch(const hetcclProgram& program, hetcclStream_t stream) {
  if (info_.launches) return check(plugin_.launch(handle_, &program, stream), "enqueueing an operation");
  if (program.release) throw Error(hetcclInvalidUsage, "{} cannot wait for flags, so no graph can capture it", name_);
  launchInline(*this, program, stream);
}

void Device::raise(uint32_t& flag) {
  std::atomic_ref(flag).store(1, std::memory_order_release);  // Publishes the slot that the flag guards.
  if (info_.launches && plugin_.raised) plugin_.raised(handle_, &flag);
}

}  // namespace hetccl
