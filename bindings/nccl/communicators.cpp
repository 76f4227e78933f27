// Making, asking and ending communicators.
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <vector>

#include "comm.hpp"

using namespace hetccl::nccl;

/// How every version of the struct begins. What follows only tunes NCCL's own kernels and network.
struct ncclConfig {
  size_t size;
  unsigned magic;
  unsigned version;
  int blocking;
};

namespace {

constexpr std::string_view ownVendor = HETCCL_NCCL_VENDOR;

/// Nothing if the config is invalid.
std::optional<bool> isBlocking(const ncclConfig* config, bool inherited) {
  if (config && (config->size < offsetof(ncclConfig, blocking) + sizeof(int) || config->magic != 0xcafebeef)) return {};
  const int given = config ? config->blocking : INT_MIN;
  if (given != INT_MIN && given != 0 && given != 1) return {};
  const char* forced = std::getenv("NCCL_COMM_BLOCKING");
  if (forced && *forced) return std::strcmp(forced, "0") != 0;
  return given == INT_MIN ? inherited : given == 1;
}

hetcclResult_t createWith(const ncclConfig* config, Creation creation) {
  if (!creation.result) return refuse(hetcclInvalidArgument, "the place for the new communicator is null");
  *creation.result = nullptr;
  const std::optional<bool> blocking = isBlocking(config, !creation.parent || creation.parent->blocking);
  if (!blocking) {
    return refuse(hetcclInvalidArgument, "config must come from NCCL_CONFIG_INITIALIZER, with blocking 0, 1 or unset");
  }
  creation.blocking = *blocking;
  return create(std::move(creation));
}

/// Of a name such as "cuda:1", or -1.
int indexOf(const char* device) {
  const char* colon = std::strchr(device, ':');
  return colon ? std::atoi(colon + 1) : -1;
}

/// RCCL's fp8 types are the FNUZ ones on gfx94x. The program's own HIP runtime knows the device.
bool meansFnuz(int index) {
  if (ownVendor != "hip") return false;
  const char* runtime = nullptr;
  const auto find = [](dl_phdr_info* library, size_t, void* found) -> int {
    if (!std::strstr(library->dlpi_name, "libamdhip64")) return 0;
    *static_cast<const char**>(found) = library->dlpi_name;
    return 1;
  };
  if (!dl_iterate_phdr(find, &runtime)) return false;
  const std::unique_ptr<void, int (*)(void*)> hip(dlopen(runtime, RTLD_LAZY | RTLD_NOLOAD), dlclose);
  const auto capability = reinterpret_cast<int (*)(int*, int*, int)>(dlsym(hip.get(), "hipDeviceComputeCapability"));
  int major = 0;
  int minor = 0;
  return capability && capability(&major, &minor, std::max(index, 0)) == 0 && major == 9 && minor == 4;
}

hetcclResult_t initOn(const std::string& device, ncclComm** comm, int size, const hetcclUniqueId& id, int rank,
                      const ncclConfig* config) {
  const auto make = [=](hetcclComm_t* inner) {
    const hetcclSetting_t setting{"HETCCL_DEVICE", device.c_str()};
    const hetcclConfig_t settings{sizeof settings, &setting, 1};
    return hetcclCommInitRankConfig(inner, size, id, rank, &settings);
  };
  return createWith(config, {.result = comm, .fnuz = meansFnuz(indexOf(device.c_str())), .make = make});
}

/// On the calling thread's device.
hetcclResult_t init(ncclComm** comm, int size, const hetcclUniqueId& id, int rank, const ncclConfig* config) {
  const char* device = nullptr;
  const hetcclResult_t result = relay(hetcclCommDevice(nullptr, &device));
  return result != hetcclSuccess ? result : initOn(device, comm, size, id, rank, config);
}

hetcclResult_t derive(ncclComm* parent, ncclComm** child, bool joins, const ncclConfig* config,
                      std::function<hetcclResult_t(hetcclComm_t*)> make) {
  if (!parent) return settle(parent);
  return createWith(config,
                    {.result = child, .fnuz = parent->fnuz, .parent = parent, .joins = joins, .make = std::move(make)});
}

}  // namespace

NCCL_API(hetcclResult_t, ncclGetUniqueId, hetcclUniqueId* id) { return relay(hetcclGetUniqueId(id)); }

NCCL_API(hetcclResult_t, ncclCommInitRank, ncclComm** comm, int size, hetcclUniqueId id, int rank) {
  return init(comm, size, id, rank, nullptr);
}

NCCL_API(hetcclResult_t, ncclCommInitRankConfig, ncclComm** comm, int size, hetcclUniqueId id, int rank,
         const ncclConfig* config) {
  return init(comm, size, id, rank, config);
}

/// All ranks pass the same ids, and one is enough.
NCCL_API(hetcclResult_t, ncclCommInitRankScalable, ncclComm** comm, int size, int rank, int idCount,
         const hetcclUniqueId* ids, const ncclConfig* config) {
  if (idCount < 1 || !ids) return refuse(hetcclInvalidArgument, "ncclCommInitRankScalable: commIds is empty");
  return init(comm, size, ids[0], rank, config);
}

/// The devices are of the kind that HETCCL_DEVICE names, or else of this library's vendor.
NCCL_API(hetcclResult_t, ncclCommInitAll, ncclComm** comms, int count, const int* devices) {
  if (!comms || count < 1) return refuse(hetcclInvalidArgument, "ncclCommInitAll: comm is null, or ndev is below 1");
  const char* current = nullptr;
  hetcclUniqueId id;
  hetcclResult_t result = relay(hetcclCommDevice(nullptr, &current));
  if (result == hetcclSuccess) result = relay(hetcclGetUniqueId(&id));
  if (result != hetcclSuccess) return result;
  const char* named = std::getenv("HETCCL_DEVICE");
  const std::string kind = named && *named ? std::string(current, std::strcspn(current, ":")) : std::string(ownVendor);
  startGroup();
  for (int rank = 0; rank < count && result == hetcclSuccess; ++rank) {
    const std::string device = kind == "host" ? kind : kind + ":" + std::to_string(devices ? devices[rank] : rank);
    result = initOn(device, comms + rank, count, id, rank, nullptr);
  }
  const hetcclResult_t ended = endGroup();
  return result != hetcclSuccess ? result : ended;
}

NCCL_API(hetcclResult_t, ncclCommSplit, ncclComm* comm, int color, int key, ncclComm** child,
         const ncclConfig* config) {
  return derive(comm, child, color != HETCCL_SPLIT_NOCOLOR, config,
                [=](hetcclComm_t* inner) { return hetcclCommSplit(comm->inner, color, key, inner, nullptr); });
}

NCCL_API(hetcclResult_t, ncclCommShrink, ncclComm* comm, const int* excluded, int count, ncclComm** child,
         const ncclConfig* config, int flags) {
  if (!excluded || count < 1) return refuse(hetcclInvalidArgument, "ncclCommShrink: excludeRanksList is empty");
  return derive(comm, child, true, config, [=, ranks = std::vector(excluded, excluded + count)](hetcclComm_t* inner) {
    return hetcclCommShrink(comm->inner, ranks.data(), count, inner, nullptr, flags);
  });
}

NCCL_API(hetcclResult_t, ncclCommGetAsyncError, const ncclComm* comm, hetcclResult_t* error) {
  if (!comm || !error) return refuse(hetcclInvalidArgument, "ncclCommGetAsyncError: comm or asyncError is null");
  *error = comm->busy() ? hetcclInProgress : settle(comm);
  if (*error != hetcclSuccess || comm->revoked) return hetcclSuccess;
  const hetcclResult_t result = relay(hetcclCommGetAsyncError(comm->inner, error));
  relay(*error, comm->inner);
  return result;
}

/// Operations need no flushing here, and ncclCommDestroy waits for them.
NCCL_API(hetcclResult_t, ncclCommFinalize, const ncclComm* comm) {
  return !comm ? hetcclSuccess : with(comm, [](hetcclComm_t inner) {
    hetcclResult_t error = hetcclSuccess;
    hetcclCommGetAsyncError(inner, &error);
    return error;
  });
}

NCCL_API(hetcclResult_t, ncclCommRevoke, ncclComm* comm, int flags) {
  return with(comm, [=](hetcclComm_t inner) {
    if (flags == 0) comm->revoked = true;
    return hetcclCommRevoke(inner, flags);
  });
}

NCCL_API(hetcclResult_t, ncclCommDestroy, ncclComm* comm) {
  if (!comm) return hetcclSuccess;
  const auto last = std::move(comm->self);
  if (settle(comm) != hetcclSuccess || comm->revoked) {
    return comm->inner ? relay(hetcclCommAbort(comm->inner.exchange(nullptr))) : hetcclSuccess;
  }
  return relay(hetcclCommDestroy(comm->inner.exchange(nullptr)));
}

/// A job that is under way aborts the communicator when it ends.
NCCL_API(hetcclResult_t, ncclCommAbort, ncclComm* comm) {
  if (!comm) return hetcclSuccess;
  const auto last = std::move(comm->self);
  const bool busy = comm->busy();
  if (!comm->inner) return hetcclSuccess;
  return relay(busy ? hetcclCommRevoke(comm->inner, 0) : hetcclCommAbort(comm->inner.exchange(nullptr)));
}

NCCL_API(hetcclResult_t, ncclCommCount, const ncclComm* comm, int* count) {
  return with(comm, [=](hetcclComm_t inner) { return hetcclCommCount(inner, count); });
}

NCCL_API(hetcclResult_t, ncclCommUserRank, const ncclComm* comm, int* rank) {
  return with(comm, [=](hetcclComm_t inner) { return hetcclCommUserRank(inner, rank); });
}

NCCL_API(hetcclResult_t, ncclCommCuDevice, const ncclComm* comm, int* index) {
  if (!index) return refuse(hetcclInvalidArgument, "ncclCommCuDevice: device is null");
  const char* device = nullptr;
  const hetcclResult_t result = with(comm, [&](hetcclComm_t inner) { return hetcclCommDevice(inner, &device); });
  if (result != hetcclSuccess) return result;
  *index = indexOf(device);
  return *index >= 0 ? hetcclSuccess : refuse(hetcclInvalidUsage, "ncclCommCuDevice: this rank is on the host");
}
