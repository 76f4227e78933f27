// plugin.h for CUDA and HIP: exceptions become statuses here, and each call makes its device current for a while.
#include <hetccl/plugin.h>

#include <algorithm>
#include <cctype>
#include <cstdio>

#include "device/status.hpp"
#include "ipc.hpp"
#include "native.hpp"
#include "pins.hpp"
#include "program_launcher.hpp"

struct hetcclDevice {
  hetcclDevice(int index, const char* gates)
      : index(index),
        properties(hetccl::gpu::vendor::properties(index)),
        programs(gates, properties.multiprocessors),
        ipc(index) {}

  int index;
  hetccl::gpu::vendor::Properties properties;
  hetccl::gpu::ProgramLauncher programs;
  hetccl::gpu::Ipc ipc;
};

namespace hetccl::gpu {
namespace {

template <class Function>
hetcclStatus on(const hetcclDevice* device, Function function) {
  return statusOf([&] {
    const DeviceScope scope(device->index);
    function();
  });
}

Stream toStream(hetcclStream_t stream) { return static_cast<Stream>(stream); }

hetcclStatus openDevice(int index, const char* gates, hetcclDevice** device, hetcclDeviceInfo* info) {
  return statusOf([&] {
    if (const int count = vendor::countDevices(); index < 0 || index >= count) {
      throw std::runtime_error("there is no device " + std::to_string(index) + " among the " + std::to_string(count) +
                               " that are visible");
    }
    const DeviceScope scope(index);
    *info = {.reduceTypes = (1U << hetcclNumTypes) - 1, .launches = 1, .copiesRows = 1};
    GPU_CALL(DeviceGetPCIBusId, info->pciAddress, sizeof info->pciAddress, index);
    for (char& digit : info->pciAddress) digit = static_cast<char>(std::tolower(digit));
    *device = new hetcclDevice(index, gates);
    std::snprintf(info->model, sizeof info->model, "%s", (*device)->properties.model.c_str());
  });
}

hetcclStatus queryStream(hetcclDevice* device, hetcclStream_t stream, int* idle) {
  return on(device, [&] {
    // The runtime would not only refuse, but also spoil the capture.
    if (vendor::captureId(toStream(stream)) != 0) throw std::runtime_error("the stream is being captured");
    const auto result = GPU(StreamQuery)(toStream(stream));
    *idle = result == GPU(Success);
    result == GPU(ErrorNotReady) ? forget(result) : check(result, GPU_NAME "StreamQuery");
  });
}

bool callsLibrary(const hetcclLane& lane) {
  return std::ranges::count(commandsOf(lane), hetcclCommandNative, &hetcclCommand::kind) > 0;
}

hetcclStatus launchProgram(hetcclDevice* device, const hetcclProgram* program, hetcclStream_t stream) {
  return statusOf([&] {
    // Owned from the start, so that it is called exactly once, whatever fails.
    std::shared_ptr<void> release;
    if (program->release) release.reset(program->releaseContext, program->release);
    const DeviceScope scope(device->index);
    if (program->release) vendor::keepWithGraph(toStream(stream), std::move(release));
    const auto enqueue = [&] { device->programs.launch(lanesOf(*program), toStream(stream)); };
    std::ranges::any_of(lanesOf(*program), callsLibrary)
        ? outsideApplicationsGroup(device->index, toStream(stream), std::ref(enqueue))
        : enqueue();
  });
}

hetcclPlugin makePlugin() {
  using Device = hetcclDevice;
  hetcclPlugin plugin{.version = HETCCL_PLUGIN_VERSION, .name = GPU_NAME};

  plugin.countDevices = [](int* count) { return statusOf([&] { *count = vendor::countDevices(); }); };
  plugin.currentDevice = [] {
    int index = -1;
    statusOf([&] { index = vendor::deviceInUse(); });
    return index;
  };
  plugin.open = openDevice;
  plugin.close = [](Device* device) { on(device, [&] { delete device; }); };

  plugin.allocate = [](Device* device, size_t bytes, void** memory) {
    return on(device, [&] { *memory = allocateShared(bytes); });
  };
  plugin.free = [](Device* device, void* memory) { return on(device, [&] { freeShared(memory); }); };
  plugin.copy = [](Device* device, void* to, const void* from, size_t bytes, hetcclStream_t stream) {
    return on(device, [&] { enqueueCopy(to, from, bytes, toStream(stream)); });
  };
  plugin.isHostMemory = [](Device* device, const void* memory) {
    int host = 0;
    on(device, [&] { host = vendor::kindOf(memory) != MemoryKind::device; });
    return host;
  };
  plugin.pin = [](Device* device, void* memory, size_t bytes) { return on(device, [&] { pin(memory, bytes); }); };
  plugin.unpin = [](Device* device, void* memory) { on(device, [&] { unpin(memory); }); };

  plugin.createStream = [](Device* device, hetcclStream_t* stream) {
    return on(device, [&] { *stream = createStream().release(); });
  };
  plugin.destroyStream = [](Device* device, hetcclStream_t stream) {
    return on(device, [&] { GPU_CALL(StreamDestroy, toStream(stream)); });
  };
  plugin.queryStream = queryStream;
  plugin.launch = launchProgram;
  plugin.captureId = [](Device* device, hetcclStream_t stream, uint64_t* id) {
    return on(device, [&] { *id = vendor::captureId(toStream(stream)); });
  };

  plugin.fan = [](Device* device, const hetcclFan* fan, hetcclStream_t stream) {
    return on(device, [&] { launchTables(tableWork(*fan), toStream(stream)); });
  };
  plugin.sort = [](Device* device, const hetcclSort* sort, hetcclStream_t stream) {
    return on(device, [&] { launchTables(tableWork(*sort), toStream(stream)); });
  };

  plugin.exportIpc = [](Device* device, void* memory, hetcclIpcHandle* handle) {
    return on(device, [&] { *handle = device->ipc.share(memory); });
  };
  plugin.openIpc = [](Device* device, const hetcclIpcHandle* handle, void** memory) {
    return on(device, [&] { *memory = device->ipc.open(*handle); });
  };
  plugin.closeIpc = [](Device* device, void* memory) { on(device, [&] { device->ipc.close(memory); }); };
  plugin.exportDmaBuf = [](Device* device, void* memory, size_t bytes, int* descriptor, uint64_t* offset) {
    return on(device, [&] { vendor::exportDmaBuf(memory, bytes, *descriptor, *offset); });
  };

  plugin.nativeLoad = [](Device* device, hetcclNativeInfo* info) {
    return on(device, [&] { *info = describeNative(device->properties); });
  };
  plugin.nativeMakeId = [](Device* device, void* id) { return on(device, [&] { makeNativeId(id); }); };
  plugin.nativeCreate = [](Device* device, const void* id, int size, int rank, hetcclNative** comm) {
    return statusOf([&] { *comm = createNative(device->index, id, size, rank); });
  };
  plugin.nativeRun = [](Device* device, const hetcclNativeCall* calls, size_t count, hetcclStream_t stream) {
    const auto enqueue = [&] { runNative({calls, count}, toStream(stream)); };
    return on(device, [&] { outsideApplicationsGroup(device->index, toStream(stream), enqueue); });
  };
  plugin.nativeCheck = [](hetcclNative* comm) { return statusOf([&] { checkNative(*comm); }); };
  plugin.nativeDestroy = [](hetcclNative* comm, int abort) { statusOf([&] { destroyNative(*comm, abort != 0); }); };
  return plugin;
}

}  // namespace
}  // namespace hetccl::gpu

const hetcclPlugin* hetcclGetPlugin() {
  static const hetcclPlugin plugin = hetccl::gpu::makePlugin();
  return &plugin;
}
