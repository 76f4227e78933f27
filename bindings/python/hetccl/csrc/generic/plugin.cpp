#include "plugin.hpp"

#include <torch/headeronly/version.h>

#include <random>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>

#include "program.hpp"

struct hetcclDevice {
  explicit hetcclDevice(c10::Device device) : memory(device), defaultQueue(device) {}

  hetccl::pytorch::GenericQueue& queue(hetcclStream_t stream) {
    return stream != nullptr ? *static_cast<hetccl::pytorch::GenericQueue*>(stream) : defaultQueue;
  }

  hetccl::pytorch::DeviceMemory memory;
  hetccl::pytorch::GenericQueue defaultQueue;
};

namespace hetccl::pytorch {
namespace {

struct GenericPlugins {
  struct Entry {
    std::string name;
    hetcclPlugin table;
  };

  std::mutex turn;
  std::mutex mutex;
  std::map<c10::DeviceType, Entry> plugins;
  std::unordered_map<c10::Device, hetcclDevice> devices;
  std::shared_ptr<const NativeOffer::Terms> offer;
};

GenericPlugins& genericPlugins() {
  static auto* const instance = new GenericPlugins;  // Never freed: the library keeps pointers into it.
  return *instance;
}

/// The library counts and opens devices on the thread that creates a communicator.
thread_local hetcclDevice* lastOpened = nullptr;

std::shared_ptr<const NativeOffer::Terms> currentOffer() {
  const std::lock_guard lock(genericPlugins().mutex);
  if (!genericPlugins().offer) raise("only a process group can use the vendor's backend");
  return genericPlugins().offer;
}

/// Makes a function that throws into one of the plugin interface.
template <auto function, class... Arguments>
hetcclStatus guarded(Arguments... arguments) {
  thread_local std::string cause;
  try {
    function(arguments...);
    return nullptr;
  } catch (...) {
    cause = currentCause();
    return cause.c_str();
  }
}

void countGeneric(int* count) {
  if (lastOpened == nullptr) raise("only a process group can open this device");
  *count = static_cast<uint8_t>(c10::impl::VirtualGuardImpl(lastOpened->memory.device().type()).deviceCount());
}

void openGeneric(int /*index*/, const char* /*gates*/, hetcclDevice** device, hetcclDeviceInfo* info) {
  *device = lastOpened;
  *info = {.reduceTypes = Program::reduceTypes(), .launches = 1};
  c10::str("PyTorch ", TORCH_VERSION).copy(info->model, sizeof info->model - 1);
}

void allocateGeneric(hetcclDevice* device, size_t bytes, void** memory) { *memory = device->memory.allocate(bytes); }

void freeGeneric(hetcclDevice* device, void* memory) { device->memory.remove(memory); }

void copyGeneric(hetcclDevice* device, void* to, const void* from, size_t bytes, hetcclStream_t stream) {
  device->queue(stream).run([=](auto&...) { device->memory.store(to, device->memory.bytesAt(from, bytes)); });
}

void createQueue(hetcclDevice* device, hetcclStream_t* stream) { *stream = new GenericQueue(device->memory.device()); }

void destroyQueue(hetcclDevice* /*device*/, hetcclStream_t stream) { delete static_cast<GenericQueue*>(stream); }

void queryQueue(hetcclDevice* device, hetcclStream_t stream, int* idle) {
  *idle = device->queue(stream).isIdle() ? 1 : 0;
}

void launchGeneric(hetcclDevice* device, const hetcclProgram* program, hetcclStream_t stream) {
  device->queue(stream).run([copy = Program(*program, device->memory)](auto&... context) { copy.run(context...); });
}

void loadNative(hetcclDevice* /*device*/, hetcclNativeInfo* info) {
  *info = NativeGroup::describe(currentOffer()->vendor);
}

/// An id is the prefix under which the members meet in the store.
void makeNativeId(hetcclDevice* /*device*/, void* id) {
  std::random_device random;
  const uint64_t prefix = std::uniform_int_distribution<uint64_t>()(random);
  std::memcpy(id, &prefix, sizeof prefix);
}

void createNative(hetcclDevice* device, const void* id, int size, int rank, hetcclNative** comm) {
  uint64_t prefix = 0;
  std::memcpy(&prefix, id, sizeof prefix);
  const auto offer = currentOffer();
  const OwnStream onDevice(device->memory.device());
  auto store = c10::make_intrusive<c10d::PrefixStore>(c10::str("native/", prefix), offer->store);
  auto backend = offer->vendor.create(std::move(store), rank, size, offer->timeout);
  *comm = new hetcclNative{std::make_shared<NativeGroup>(std::move(backend), device->memory)};
}

void runNative(hetcclDevice* device, const hetcclNativeCall* calls, size_t count, hetcclStream_t stream) {
  std::vector<hetcclCommand> commands;
  for (const auto& call : std::span(calls, count)) commands.push_back({.kind = hetcclCommandNative, .native = call});
  const hetcclLane lane{commands.data(), commands.size()};
  const hetcclProgram program{&lane, 1};
  launchGeneric(device, &program, stream);
}

/// An aborted handle is kept for good: a launch on another thread may still name it, and the backend's destructor would
/// wait for a call that may never end.
void destroyNative(hetcclNative* comm, int abort) {
  comm->group->close(abort != 0);
  if (abort == 0) delete comm;
}

hetcclPlugin tableFor(const char* name) {
  return {
      .version = HETCCL_PLUGIN_VERSION,
      .name = name,
      .countDevices = guarded<countGeneric>,
      .open = guarded<openGeneric>,
      .close = [](hetcclDevice* /*device*/) {},
      .allocate = guarded<allocateGeneric>,
      .free = guarded<freeGeneric>,
      .copy = guarded<copyGeneric>,
      .createStream = guarded<createQueue>,
      .destroyStream = guarded<destroyQueue>,
      .queryStream = guarded<queryQueue>,
      .isHostMemory = [](hetcclDevice* device, const void* memory) { return device->memory.contains(memory) ? 0 : 1; },
      .launch = guarded<launchGeneric>,
      .nativeLoad = guarded<loadNative>,
      .nativeMakeId = guarded<makeNativeId>,
      .nativeCreate = guarded<createNative>,
      .nativeRun = guarded<runNative>,
      // A queue waits for each of its calls, and reports their errors itself.
      .nativeCheck = [](hetcclNative* /*comm*/) -> hetcclStatus { return nullptr; },
      .nativeDestroy = [](hetcclNative* comm, int abort) { guarded<destroyNative>(comm, abort); },
  };
}

}  // namespace

DeviceMemory& openGenericDevice(c10::Device device) {
  GenericPlugins& all = genericPlugins();
  const std::lock_guard lock(all.mutex);
  const auto [entry, isNew] = all.plugins.try_emplace(device.type());
  if (isNew) {
    entry->second.name = "torch-" + c10::DeviceTypeName(device.type(), /*lower_case=*/true);
    entry->second.table = tableFor(entry->second.name.c_str());
  }
  if (hetcclAddPlugin(&entry->second.table) != hetcclSuccess) raise(hetcclGetLastError(nullptr));
  lastOpened = &all.devices.try_emplace(device, device).first->second;
  return lastOpened->memory;
}

NativeOffer::NativeOffer(Terms terms) : turn_(genericPlugins().turn) {
  const std::lock_guard lock(genericPlugins().mutex);
  genericPlugins().offer = std::make_shared<const Terms>(std::move(terms));
}

NativeOffer::~NativeOffer() {
  std::shared_ptr<const Terms> withdrawn;  // Outlives the lock, since freeing it takes Python's.
  const std::lock_guard lock(genericPlugins().mutex);
  withdrawn.swap(genericPlugins().offer);
}

}  // namespace hetccl::pytorch
