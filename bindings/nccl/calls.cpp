// Collectives, groups, memory and errors: each is one call of hetccl.
#include "comm.hpp"

using namespace hetccl::nccl;

using Result = hetcclResult_t;
using Stream = hetcclStream_t;
using Op = hetcclRedOp_t;

namespace {

constexpr int imitatedVersion = 22809;

enum class Data { moved, reduced };

/// Calls `function(inner, type)`. Only a reduction depends on what fp8 means, so only there do ranks that mean
/// different encodings show different types, which hetccl refuses.
template <Data data, class Function>
Result typed(const ncclComm* comm, int type, Function function) {
  if (type < 0 || type > hetcclFloat8e5m2) [[unlikely]] {
    return refuse(hetcclInvalidArgument, "datatype is " + std::to_string(type) + ", which is no type of NCCL");
  }
  return with(comm, [&](hetcclComm_t inner) {
    const bool fnuz = data == Data::reduced && type >= hetcclFloat8e4m3 && comm->fnuz;
    return function(inner, static_cast<hetcclDataType_t>(fnuz ? type - hetcclFloat8e4m3 + hetcclFloat8e4m3Fnuz : type));
  });
}

/// NCCL lets a null buffer and a null handle pass.
Result registerBuffer(const ncclComm* comm, void* buffer, size_t bytes, void** handle) {
  if (handle) *handle = nullptr;
  return with(comm, [=](hetcclComm_t inner) {
    return buffer && bytes > 0 ? hetcclCommRegister(inner, buffer, bytes, handle) : hetcclSuccess;
  });
}

Result deregisterBuffer(const ncclComm* comm, void* handle) {
  return with(comm, [=](hetcclComm_t inner) { return handle ? hetcclCommDeregister(inner, handle) : hetcclSuccess; });
}

}  // namespace

/// The body of an entry point with the parameters `comm` and `datatype`. The arguments may use `inner` and `type`.
#define FORWARD(data, function, ...)       \
  return typed<Data::data>(comm, datatype, \
                           [&](hetcclComm_t inner, hetcclDataType_t type) { return function(__VA_ARGS__); })

NCCL_API(Result, ncclAllReduce, const void* in, void* out, size_t count, int datatype, Op op, const ncclComm* comm,
         Stream stream) {
  FORWARD(reduced, hetcclAllReduce, in, out, count, type, op, inner, stream);
}

NCCL_API(Result, ncclReduce, const void* in, void* out, size_t count, int datatype, Op op, int root,
         const ncclComm* comm, Stream stream) {
  FORWARD(reduced, hetcclReduce, in, out, count, type, op, root, inner, stream);
}

NCCL_API(Result, ncclReduceScatter, const void* in, void* out, size_t count, int datatype, Op op, const ncclComm* comm,
         Stream stream) {
  FORWARD(reduced, hetcclReduceScatter, in, out, count, type, op, inner, stream);
}

NCCL_API(Result, ncclAllGather, const void* in, void* out, size_t count, int datatype, const ncclComm* comm,
         Stream stream) {
  FORWARD(moved, hetcclAllGather, in, out, count, type, inner, stream);
}

NCCL_API(Result, ncclBroadcast, const void* in, void* out, size_t count, int datatype, int root, const ncclComm* comm,
         Stream stream) {
  FORWARD(moved, hetcclBroadcast, in, out, count, type, root, inner, stream);
}

NCCL_API(Result, ncclBcast, void* buffer, size_t count, int datatype, int root, const ncclComm* comm, Stream stream) {
  FORWARD(moved, hetcclBroadcast, buffer, buffer, count, type, root, inner, stream);
}

NCCL_API(Result, ncclGather, const void* in, void* out, size_t count, int datatype, int root, const ncclComm* comm,
         Stream stream) {
  FORWARD(moved, hetcclGather, in, out, count, type, root, inner, stream);
}

NCCL_API(Result, ncclScatter, const void* in, void* out, size_t count, int datatype, int root, const ncclComm* comm,
         Stream stream) {
  FORWARD(moved, hetcclScatter, in, out, count, type, root, inner, stream);
}

NCCL_API(Result, ncclAlltoAll, const void* in, void* out, size_t count, int datatype, const ncclComm* comm,
         Stream stream) {
  FORWARD(moved, hetcclAlltoAll, in, out, count, type, inner, stream);
}

// These two are RCCL's.
NCCL_API(Result, ncclAllToAll, const void* in, void* out, size_t count, int datatype, const ncclComm* comm,
         Stream stream) {
  FORWARD(moved, hetcclAlltoAll, in, out, count, type, inner, stream);
}

NCCL_API(Result, ncclAllToAllv, const void* in, const size_t* inCounts, const size_t* inOffsets, void* out,
         const size_t* outCounts, const size_t* outOffsets, int datatype, const ncclComm* comm, Stream stream) {
  FORWARD(moved, hetcclAlltoAllv, in, inCounts, inOffsets, out, outCounts, outOffsets, type, inner, stream);
}

NCCL_API(Result, ncclSend, const void* in, size_t count, int datatype, int peer, const ncclComm* comm, Stream stream) {
  FORWARD(moved, hetcclSend, in, count, type, peer, inner, stream);
}

NCCL_API(Result, ncclRecv, void* out, size_t count, int datatype, int peer, const ncclComm* comm, Stream stream) {
  FORWARD(moved, hetcclRecv, out, count, type, peer, inner, stream);
}

NCCL_API(Result, ncclRedOpCreatePreMulSum, Op* op, void* scalar, int datatype, hetcclScalarResidence_t residence,
         const ncclComm* comm) {
  FORWARD(reduced, hetcclRedOpCreatePreMulSum, op, scalar, type, residence, inner);
}

NCCL_API(Result, ncclRedOpDestroy, Op op, const ncclComm* comm) {
  return with(comm, [=](hetcclComm_t inner) { return hetcclRedOpDestroy(op, inner); });
}

NCCL_API(Result, ncclGroupStart, void) { return startGroup(); }
NCCL_API(Result, ncclGroupEnd, void) { return endGroup(); }

NCCL_API(Result, ncclMemAlloc, void** memory, size_t bytes) { return relay(hetcclMemAlloc(nullptr, memory, bytes)); }
NCCL_API(Result, ncclMemFree, void* memory) { return relay(hetcclMemFree(nullptr, memory)); }

NCCL_API(Result, ncclCommRegister, const ncclComm* comm, void* buffer, size_t bytes, void** handle) {
  return registerBuffer(comm, buffer, bytes, handle);
}

NCCL_API(Result, ncclCommDeregister, const ncclComm* comm, void* handle) { return deregisterBuffer(comm, handle); }

// A window is a plain registration, as it is in NCCL on devices without symmetric memory.
NCCL_API(Result, ncclCommWindowRegister, const ncclComm* comm, void* buffer, size_t bytes, void** window, int) {
  return registerBuffer(comm, buffer, bytes, window);
}

NCCL_API(Result, ncclCommWindowDeregister, const ncclComm* comm, void* window) {
  return deregisterBuffer(comm, window);
}

NCCL_API(Result, ncclGetVersion, int* version) {
  if (!version) return refuse(hetcclInvalidArgument, "ncclGetVersion: version is null");
  *version = imitatedVersion;
  return hetcclSuccess;
}

NCCL_API(const char*, ncclGetErrorString, Result result) { return hetcclGetErrorString(result); }
NCCL_API(const char*, ncclGetLastError, const ncclComm*) { return lastError().c_str(); }

// It rereads NCCL_DEBUG, which only the vendor's library uses.
NCCL_API(void, ncclResetDebugInit, void) {}
