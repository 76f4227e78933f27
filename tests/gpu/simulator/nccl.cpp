// NCCL for the simulator: a group runs on its stream's thread, over host ranks of the program's own libhetccl.
#include <hetccl/hetccl.h>

#include <atomic>
#include <cstdlib>
#include <thread>
#include <utility>

#include "streams.hpp"

namespace {

using Result = hetcclResult_t;
using Type = hetcclDataType_t;
using Op = hetcclRedOp_t;

thread_local std::vector<std::function<Result()>> groupedCalls;
thread_local cudaStream_t groupStream;
thread_local int groupDepth = 0;
std::atomic<bool> launching = false;  ///< Its fall publishes what a non-blocking group has enqueued.

template <class... Parameters, class... Arguments>
Result defer(cudaStream_t stream, Result (*function)(Parameters...), Arguments... arguments) {
  groupStream = stream;
  groupedCalls.emplace_back([=] { return function(arguments..., nullptr); });
  return hetcclSuccess;
}

}  // namespace

extern "C" {

Result ncclGetVersion(int* version) { return *version = 22809, hetcclSuccess; }
Result ncclGetUniqueId(hetcclUniqueId* id) { return hetcclGetUniqueId(id); }
const char* ncclGetErrorString(Result result) { return hetcclGetErrorString(result); }
const char* ncclGetLastError(hetcclComm_t) { return "said the simulator"; }
Result ncclCommGetAsyncError(hetcclComm_t comm, Result* error) {
  return launching ? (*error = hetcclInProgress, hetcclSuccess) : hetcclCommGetAsyncError(comm, error);
}
Result ncclCommDestroy(hetcclComm_t comm) { return simulator::drainDevice(), hetcclCommDestroy(comm); }

Result ncclCommAbort(hetcclComm_t comm) {
  hetcclCommRevoke(comm, 0);
  simulator::drainDevice();
  return hetcclCommAbort(comm);
}

/// As the real one, it takes several ranks on one card only if each claims a host of its own.
Result ncclCommInitRank(hetcclComm_t* comm, int size, hetcclUniqueId id, int rank) {
  if (size > 1 && !std::getenv("NCCL_HOSTID")) return hetcclInvalidUsage;
  const hetcclSetting_t settings[] = {{"HETCCL_DEVICE", "host"}, {"HETCCL_CLUSTER", "simulated"}};
  const hetcclConfig_t config{sizeof config, settings, std::size(settings)};
  return hetcclCommInitRankConfig(comm, size, id, rank, &config);
}

Result ncclGroupStart() { return ++groupDepth, hetcclSuccess; }

/// As in the real one, only a thread's outermost group enqueues, and a non-blocking one does so later.
Result ncclGroupEnd() {
  if (--groupDepth > 0 || groupedCalls.empty()) return hetcclSuccess;
  const auto launch = [stream = groupStream, calls = std::exchange(groupedCalls, {})] {
    simulator::enqueue(stream, [calls] {
      hetcclGroupStart();
      for (const auto& call : calls) call();
      hetcclGroupEnd();
    });
  };
  if (!std::getenv("NCCL_COMM_BLOCKING")) return launch(), hetcclSuccess;
  launching = true;
  std::thread([launch] {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    launch();
    launching = false;
  }).detach();
  return hetcclInProgress;
}

Result ncclAllReduce(const void* in, void* out, size_t count, Type type, Op op, hetcclComm_t comm,
                     cudaStream_t stream) {
  return defer(stream, hetcclAllReduce, in, out, count, type, op, comm);
}
Result ncclReduce(const void* in, void* out, size_t count, Type type, Op op, int root, hetcclComm_t comm,
                  cudaStream_t stream) {
  return defer(stream, hetcclReduce, in, out, count, type, op, root, comm);
}
Result ncclReduceScatter(const void* in, void* out, size_t count, Type type, Op op, hetcclComm_t comm,
                         cudaStream_t stream) {
  return defer(stream, hetcclReduceScatter, in, out, count, type, op, comm);
}
Result ncclAllGather(const void* in, void* out, size_t count, Type type, hetcclComm_t comm, cudaStream_t stream) {
  return defer(stream, hetcclAllGather, in, out, count, type, comm);
}
Result ncclBroadcast(const void* in, void* out, size_t count, Type type, int root, hetcclComm_t comm,
                     cudaStream_t stream) {
  return defer(stream, hetcclBroadcast, in, out, count, type, root, comm);
}
Result ncclSend(const void* in, size_t count, Type type, int peer, hetcclComm_t comm, cudaStream_t stream) {
  return defer(stream, hetcclSend, in, count, type, peer, comm);
}
Result ncclRecv(void* out, size_t count, Type type, int peer, hetcclComm_t comm, cudaStream_t stream) {
  return defer(stream, hetcclRecv, out, count, type, peer, comm);
}
}
