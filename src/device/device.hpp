#pragma once

#include <hetccl/plugin.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/error.hpp"
#include "base/settings.hpp"

namespace hetccl {

/// Such as "cuda:1", or "host".
std::string deviceName(const hetcclPlugin& plugin, int index);
int countDevices(const hetcclPlugin& plugin);

/// CUDA and HIP give this handle to a stream that is another one on each thread.
inline bool isPerThreadStream(hetcclStream_t stream) { return reinterpret_cast<uintptr_t>(stream) == 2; }

/// An opened device of a plugin. Statuses become exceptions here, and what the plugin lacks is made up for.
class Device {
public:
  /// Device memory, or the pinning of host memory. It must not outlive its device.
  using Memory = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;
  /// Likewise.
  using Stream = std::unique_ptr<void, std::function<void(hetcclStream_t)>>;

  /// The device that settings.device names, or else the one that this thread uses, or else the host. The
  /// communicators of a process share it, so one program may hold lanes of several.
  static std::shared_ptr<Device> open(const Settings& settings);

  Device(const hetcclPlugin& plugin, int index, const std::string& gates);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  const std::string& name() const { return name_; }
  bool isHost() const { return name_ == "host"; }
  const hetcclDeviceInfo& info() const { return info_; }
  /// Devices that return the same text reduce with the same code.
  std::string arithmetic() const;

  /// For the optional parts that have no method here. Pass what they return to check().
  const hetcclPlugin& plugin() const { return plugin_; }
  hetcclDevice* handle() const { return handle_; }
  void check(hetcclStatus status, std::string_view what) const;

  Memory allocate(size_t bytes);
  Memory pin(std::span<std::byte> pages);
  bool isHostMemory(const void* memory) const;
  void copy(void* to, const void* from, size_t bytes, hetcclStream_t stream);

  hetcclStream_t createStream();
  void destroyStream(hetcclStream_t stream);
  Stream ownedStream();
  bool idle(hetcclStream_t stream);
  /// Waits for a stream that holds nothing that waits for a peer.
  void drain(hetcclStream_t stream);
  uint64_t captureId(hetcclStream_t stream);

  /// Enqueues the program. On a device that cannot wait for flags, this thread runs it to its end instead.
  void launch(const hetcclProgram& program, hetcclStream_t stream);
  /// These two only if the device `copiesRows`.
  void fan(const hetcclFan& fan, hetcclStream_t stream) { check(plugin_.fan(handle_, &fan, stream), "moving rows"); }
  void sort(const hetcclSort& sort, hetcclStream_t stream) { check(plugin_.sort(handle_, &sort, stream), "sorting"); }
  /// Raises a flag that a command awaits or will await.
  void raise(uint32_t& flag);

private:
  const hetcclPlugin& plugin_;
  std::string name_;
  hetcclDevice* handle_ = nullptr;
  hetcclDeviceInfo info_{};
};

}  // namespace hetccl
