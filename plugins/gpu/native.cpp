#include "native.hpp"

#include <atomic>
#include <cstdio>
#include <deque>
#include <future>
#include <mutex>
#include <vector>

#include "base/backoff.hpp"
#include "group_probe.hpp"
#include "native_library.hpp"
#include "pins.hpp"

/// `ended` and `users` are sequentially consistent: either a user sees the end, or the destroyer sees the user.
struct hetcclNative {
  hetccl::gpu::NativeLibrary::Comm comm;
  int device;
  std::atomic<bool> ended{false};
  std::atomic<int> users{0};
  std::mutex asking;  ///< Asking for the error also disposes of a finished group, which one thread must do.
};

namespace hetccl::gpu {
namespace {

constexpr int firstVersionWithFp8 = 22400;

/// A call that has not returned by then is waiting for a peer or a full queue, and only the abort will end it.
constexpr std::chrono::seconds abortGrace{1};

/// Keeps a communicator from being freed during a call.
class Use {
public:
  explicit Use(hetcclNative& native) : native_(&native) {
    ++native.users;
    if (native.ended) throw std::runtime_error(std::string(vendor::traits.nativeName) + "'s communicator has ended");
  }

private:
  struct Leave {
    void operator()(hetcclNative* native) const { --native->users; }
  };
  std::unique_ptr<hetcclNative, Leave> native_;
};

/// These few bytes are never freed, so that a late use finds `ended`.
hetcclNative* keepForever(NativeLibrary::Comm comm, int device) {
  static std::mutex mutex;
  static auto* const all = new std::deque<hetcclNative>;
  const std::lock_guard lock(mutex);
  hetcclNative& native = all->emplace_back();
  native.comm = comm;
  native.device = device;
  return &native;
}

/// The libraries have one pair of fp8 types, whose meaning depends on the device.
int nativeType(hetcclDataType_t type) {
  if (type == hetcclFloat8e4m3Fnuz) return hetcclFloat8e4m3;
  return type == hetcclFloat8e5m2Fnuz ? hetcclFloat8e5m2 : type;
}

void enqueueCall(const NativeLibrary& library, const hetcclNativeCall& call, Stream stream) {
  const void* in = onDevice(call.input);
  void* out = onDevice(call.output);
  const size_t count = call.count;
  const int type = nativeType(call.type);
  const NativeLibrary::Comm comm = call.comm->comm;
  switch (call.kind) {
    case hetcclNativeAllReduce:
      return library.check(library.allReduce(in, out, count, type, call.op, comm, stream), "ncclAllReduce");
    case hetcclNativeReduce:
      return library.check(library.reduce(in, out, count, type, call.op, call.peer, comm, stream), "ncclReduce");
    case hetcclNativeReduceScatter:
      return library.check(library.reduceScatter(in, out, count, type, call.op, comm, stream), "ncclReduceScatter");
    case hetcclNativeAllGather:
      return library.check(library.allGather(in, out, count, type, comm, stream), "ncclAllGather");
    case hetcclNativeBroadcast:
      return library.check(library.broadcast(in, out, count, type, call.peer, comm, stream), "ncclBroadcast");
    case hetcclNativeSend: return library.check(library.send(in, count, type, call.peer, comm, stream), "ncclSend");
    case hetcclNativeRecv: return library.check(library.recv(out, count, type, call.peer, comm, stream), "ncclRecv");
  }
}

/// Groups belong to a thread, so a new one has none open.
void onNewThread(int device, const std::function<void()>& function) {
  std::async(std::launch::async, [&] {
    const DeviceScope scope(device);
    function();
  }).get();
}

/// Throws the communicator's error, if it has one.
bool inProgress(hetcclNative& comm) {
  const NativeLibrary& library = NativeLibrary::get();
  const Use use(comm);
  const std::lock_guard lock(comm.asking);
  int error = 0;
  library.check(library.commGetAsyncError(comm.comm, &error), "ncclCommGetAsyncError");
  if (error != hetcclInProgress) library.check(error, vendor::traits.nativeName);
  return error == hetcclInProgress;
}

}  // namespace

hetcclNativeInfo describeNative(const vendor::Properties& device) {
  const NativeLibrary& library = NativeLibrary::get();
  int version = 0;
  library.check(library.getVersion(&version), "ncclGetVersion");
  hetcclNativeInfo info{.idBytes = sizeof(NativeLibrary::Id),
                        .types = (1U << hetcclFloat8e4m3) - 1,
                        .ops = (1U << hetcclNumOps) - 1,
                        .kinds = (2U << hetcclNativeRecv) - 1};
  std::snprintf(info.name, sizeof info.name, "%s %d.%d.%d", vendor::traits.nativeName, version / 10000,
                version / 100 % 100, version % 100);
  if (version >= firstVersionWithFp8) {
    if (device.nativeOcp) info.types |= 1U << hetcclFloat8e4m3 | 1U << hetcclFloat8e5m2;
    if (device.nativeFnuz) info.types |= 1U << hetcclFloat8e4m3Fnuz | 1U << hetcclFloat8e5m2Fnuz;
  }
  return info;
}

void makeNativeId(void* id) {
  const NativeLibrary& library = NativeLibrary::get();
  library.check(library.getUniqueId(static_cast<NativeLibrary::Id*>(id)), "ncclGetUniqueId");
}

hetcclNative* createNative(int device, const void* id, int size, int rank) {
  const NativeLibrary& library = NativeLibrary::get();
  NativeLibrary::Comm comm = nullptr;
  onNewThread(device, [&] {
    library.check(library.commInitRank(&comm, size, *static_cast<const NativeLibrary::Id*>(id), rank),
                  "ncclCommInitRank");
  });
  return keepForever(comm, device);
}

void outsideApplicationsGroup(int device, Stream stream, const std::function<void()>& enqueue) {
  const NativeLibrary& library = NativeLibrary::get();
  // Never destroyed: calls may outlive static destructors.
  static const auto& groups = *new GroupProbe(library.handle, library.groupStart, library.groupEnd);
  if (!groups.mayBeOpen()) return enqueue();
  if (stream == GPU(StreamPerThread)) {
    throw std::runtime_error(std::string("inside a group of ") + vendor::traits.nativeName +
                             "'s own, a call cannot use " GPU_NAME "StreamPerThread: pass a stream that you created");
  }
  onNewThread(device, enqueue);
}

void runNative(std::span<const hetcclNativeCall> calls, Stream stream) {
  const NativeLibrary& library = NativeLibrary::get();
  std::vector<Use> uses;
  uses.reserve(calls.size());
  for (const hetcclNativeCall& call : calls) uses.emplace_back(*call.comm);
  library.check(library.groupStart(), "ncclGroupStart");
  try {
    for (const hetcclNativeCall& call : calls) enqueueCall(library, call, stream);
  } catch (...) {
    library.groupEnd();
    throw;
  }
  if (const int result = library.groupEnd(); result != hetcclInProgress) return library.check(result, "ncclGroupEnd");
  // With NCCL_COMM_BLOCKING=0 a thread of the library's enqueues the calls, and our next command must follow them.
  for (const hetcclNativeCall& call : calls) {
    for (Backoff backoff; inProgress(*call.comm);) backoff.pause();
  }
}

void checkNative(hetcclNative& comm) { inProgress(comm); }

void destroyNative(hetcclNative& comm, bool abort) {
  if (comm.ended.exchange(true)) return;
  for (Backoff backoff; comm.users > 0 && !(abort && backoff.waited() > abortGrace);) backoff.pause();
  const NativeLibrary& library = NativeLibrary::get();
  onNewThread(comm.device, [&] { (abort ? library.commAbort : library.commDestroy)(comm.comm); });
}

}  // namespace hetccl::gpu
