#include <string_view>

#include "device.hpp"
#include "device/program.hpp"
#include "device/status.hpp"

namespace hetccl::opencl {
namespace {

OpenClDevice& of(hetcclDevice* device) { return *reinterpret_cast<OpenClDevice*>(device); }

/// For tests, the gates "staged" make a device that shares the host's memory work like a card with its own.
hetcclStatus open(int index, const char* gates, hetcclDevice** device, hetcclDeviceInfo* info) {
  return statusOf([&] {
    auto opened = std::make_unique<OpenClDevice>(usableDevices().at(index), std::string_view(gates) == "staged");
    *info = opened->info();
    *device = reinterpret_cast<hetcclDevice*>(opened.release());
  });
}

hetcclStatus launch(hetcclDevice* device, const hetcclProgram* program, hetcclStream_t stream) {
  return statusOf([&] { of(device).launch(*program, stream); });
}

hetcclStatus copy(hetcclDevice* device, void* to, const void* from, size_t bytes, hetcclStream_t stream) {
  return launch(device, &CopyProgram(to, from, bytes).program(), stream);
}

constexpr hetcclPlugin functions = {
    .version = HETCCL_PLUGIN_VERSION,
    .name = "opencl",
    .countDevices = [](int* count) { return statusOf([&] { *count = usableDevices().size(); }); },
    .open = open,
    .close = [](hetcclDevice* device) { delete &of(device); },
    .allocate = [](hetcclDevice* device, size_t bytes,
                   void** memory) { return statusOf([&] { *memory = of(device).allocations().allocate(bytes); }); },
    .free = [](hetcclDevice* device, void* memory) { return statusOf([&] { of(device).allocations().free(memory); }); },
    .copy = copy,
    .createStream = [](hetcclDevice* device,
                       hetcclStream_t* stream) { return statusOf([&] { *stream = of(device).createStream(); }); },
    .destroyStream = [](hetcclDevice* device,
                        hetcclStream_t stream) { return statusOf([&] { of(device).destroyStream(stream); }); },
    .queryStream = [](hetcclDevice* device, hetcclStream_t stream,
                      int* idle) { return statusOf([&] { *idle = of(device).idle(stream); }); },
    .pin = [](hetcclDevice* device, void* memory,
              size_t bytes) { return statusOf([&] { of(device).gates().pin(memory, bytes); }); },
    .unpin = [](hetcclDevice* device, void* memory) { of(device).gates().unpin(memory); },
    .launch = launch,
    .raised = [](hetcclDevice* device, uint32_t* flag) { of(device).gates().raise(flag); },
};

}  // namespace
}  // namespace hetccl::opencl

const hetcclPlugin* hetcclGetPlugin() { return &hetccl::opencl::functions; }
