#include "pins.hpp"

#include <functional>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "vendor.hpp"

namespace hetccl::gpu {
namespace {

struct Pins {
  struct Range {
    size_t bytes;
    std::byte* alias;
    int users;
  };

  std::mutex changing;        ///< Held across the runtime's calls, which may wait for the device.
  std::shared_mutex reading;  ///< Never held across them, so that launches go on meanwhile.
  std::map<uintptr_t, Range, std::greater<>> ranges;
};

Pins& pins() {
  static auto* const all = new Pins;  // Communicators may outlive static destructors.
  return *all;
}

}  // namespace

void pin(void* memory, size_t bytes) {
  const std::lock_guard changing(pins().changing);
  const auto start = reinterpret_cast<uintptr_t>(memory);
  if (const auto known = pins().ranges.find(start); known != pins().ranges.end() && bytes <= known->second.bytes) {
    ++known->second.users;
    return;
  }
  GPU_CALL(HostRegister, memory, bytes, GPU(HostRegisterMapped) | GPU(HostRegisterPortable));
  Owned<void*, GPU(HostUnregister)> registered(memory);
  void* alias = nullptr;
  GPU_CALL(HostGetDevicePointer, &alias, memory, 0);
  const std::lock_guard reading(pins().reading);
  pins().ranges.emplace(reinterpret_cast<uintptr_t>(registered.release()),
                        Pins::Range{bytes, static_cast<std::byte*>(alias), 1});
}

void unpin(void* memory) {
  const std::lock_guard changing(pins().changing);
  const auto known = pins().ranges.find(reinterpret_cast<uintptr_t>(memory));
  if (known == pins().ranges.end() || --known->second.users > 0) return;
  forget(GPU(HostUnregister)(memory));
  const std::lock_guard reading(pins().reading);
  pins().ranges.erase(known);
}

void* pinnedAlias(const void* memory) {
  const auto address = reinterpret_cast<uintptr_t>(memory);
  const std::shared_lock reading(pins().reading);
  const auto below = pins().ranges.lower_bound(address);
  if (below == pins().ranges.end() || address - below->first >= below->second.bytes) return nullptr;
  return below->second.alias + (address - below->first);
}

}  // namespace hetccl::gpu
