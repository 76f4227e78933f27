#include <unordered_map>

#include "api/boundary.hpp"
#include "device/loader.hpp"

namespace hetccl {
namespace {

/// Memory or streams that users hold. Each keeps its device open.
class Holdings {
public:
  void add(void* handle, std::shared_ptr<Device> device) {
    const std::lock_guard lock(mutex_);
    devices_.emplace(handle, std::move(device));
  }

  std::shared_ptr<Device> remove(void* handle, std::string_view unknown) {
    const std::lock_guard lock(mutex_);
    auto entry = devices_.extract(handle);
    if (!entry) throw Error(hetcclInvalidArgument, "{}", unknown);
    return std::move(entry.mapped());
  }

private:
  std::mutex mutex_;
  std::unordered_map<void*, std::shared_ptr<Device>> devices_;
};

// Never destroyed, since a vendor's runtime may be gone by then.
Holdings& allocations = *new Holdings;
Holdings& streams = *new Holdings;

std::shared_ptr<Device> deviceOf(hetcclComm_t comm) {
  return comm != nullptr ? comm->communicator->device() : Device::open(Settings::fromEnvironment());
}

}  // namespace
}  // namespace hetccl

using namespace hetccl;

hetcclResult_t hetcclAddPlugin(const hetcclPlugin* plugin) {
  return guarded(__func__, [&] { addPlugin(*required(plugin, "plugin")); });
}

hetcclResult_t hetcclCommDevice(hetcclComm_t comm, const char** device) {
  static thread_local std::string name;
  return guarded(__func__, [&] {
    *required(device, "device") = (comm != nullptr ? deviceOf(comm)->name() : name = deviceOf(comm)->name()).c_str();
  });
}

hetcclResult_t hetcclMemAlloc(hetcclComm_t comm, void** ptr, size_t size) {
  return guarded(__func__, [&] {
    *required(ptr, "ptr") = nullptr;
    const std::shared_ptr<Device> device = deviceOf(comm);
    *ptr = device->allocate(size).release();
    allocations.add(*ptr, device);
  });
}

hetcclResult_t hetcclMemFree(hetcclComm_t /*comm*/, void* ptr) {
  return guarded(__func__, [&] {
    if (ptr == nullptr) return;
    const std::shared_ptr<Device> device = allocations.remove(ptr, "ptr does not come from hetcclMemAlloc");
    device->check(device->plugin().free(device->handle(), ptr), "freeing memory");
  });
}

hetcclResult_t hetcclMemcpy(hetcclComm_t comm, void* to, const void* from, size_t size, hetcclStream_t stream) {
  return guarded(__func__, [&] {
    const Communicator& communicator = communicatorOf(comm);
    if (size > 0)
      communicator.device()->copy(required(to, "to"), required(from, "from"), size, communicator.streamFor(stream));
  });
}

hetcclResult_t hetcclStreamCreate(hetcclComm_t comm, hetcclStream_t* stream) {
  return guarded(__func__, [&] {
    *required(stream, "stream") = nullptr;
    const std::shared_ptr<Device> device = deviceOf(comm);
    *stream = device->createStream();
    streams.add(*stream, device);
  });
}

hetcclResult_t hetcclStreamDestroy(hetcclComm_t /*comm*/, hetcclStream_t stream) {
  return guarded(__func__, [&] {
    if (stream != nullptr)
      streams.remove(stream, "stream does not come from hetcclStreamCreate")->destroyStream(stream);
  });
}

hetcclResult_t hetcclStreamQuery(hetcclComm_t comm, hetcclStream_t stream) {
  bool idle = true;
  const hetcclResult_t result = guarded(__func__, [&] { idle = communicatorOf(comm).streamIdle(stream); });
  return idle ? result : hetcclInProgress;
}

hetcclResult_t hetcclStreamSynchronize(hetcclComm_t comm, hetcclStream_t stream) {
  return guarded(__func__, [&] { communicatorOf(comm).synchronize(stream); });
}
