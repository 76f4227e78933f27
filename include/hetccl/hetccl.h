/* hetccl's C interface. It follows NCCL 2.28, with `hetccl` for `nccl`.
 *
 * One thread at a time may issue calls on a communicator. hetcclCommAbort, hetcclCommRevoke, hetcclCommGetAsyncError,
 * hetcclStreamQuery and hetcclStreamSynchronize may be called from any thread at any time. */
#ifndef HETCCL_HETCCL_H
#define HETCCL_HETCCL_H

/* NOLINTBEGIN(modernize-*): this header is C. */
#include <stddef.h>
#include <stdint.h>

#define HETCCL_MAJOR 0
#define HETCCL_MINOR 1
#define HETCCL_PATCH 0
#define HETCCL_VERSION(major, minor, patch) ((major)*10000 + (minor)*100 + (patch))
#define HETCCL_VERSION_CODE HETCCL_VERSION(HETCCL_MAJOR, HETCCL_MINOR, HETCCL_PATCH)

#define HETCCL_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Types ---- */

typedef struct hetcclComm* hetcclComm_t;
#define HETCCL_COMM_NULL NULL

/* A CUDA or HIP stream, an OpenCL queue, or a host queue from hetcclStreamCreate. Null is the device's default
 * stream; on a host rank it makes the call (or its hetcclGroupEnd) blocking. OpenCL has no default queue, so there
 * it is one that the communicator shares with those split or shrunk from it. */
typedef void* hetcclStream_t;

/* Where a job's ranks meet, and the job's secret. */
#define HETCCL_UNIQUE_ID_BYTES 128
typedef struct {
  char internal[HETCCL_UNIQUE_ID_BYTES];
} hetcclUniqueId;

typedef enum {
  hetcclSuccess = 0,
  hetcclUnhandledCudaError = 1, /* any device's runtime */
  hetcclSystemError = 2,
  hetcclInternalError = 3,
  hetcclInvalidArgument = 4,
  hetcclInvalidUsage = 5,
  hetcclRemoteError = 6,
  hetcclInProgress = 7,
  hetcclNumResults = 8
} hetcclResult_t;

typedef enum {
  hetcclInt8 = 0,
  hetcclChar = 0,
  hetcclUint8 = 1,
  hetcclInt32 = 2,
  hetcclInt = 2,
  hetcclUint32 = 3,
  hetcclInt64 = 4,
  hetcclUint64 = 5,
  hetcclFloat16 = 6,
  hetcclHalf = 6,
  hetcclFloat32 = 7,
  hetcclFloat = 7,
  hetcclFloat64 = 8,
  hetcclDouble = 8,
  hetcclBfloat16 = 9,
  hetcclFloat8e4m3 = 10, /* the OCP encodings */
  hetcclFloat8e5m2 = 11,
  hetcclFloat8e4m3Fnuz = 12, /* the encodings of AMD's MI300 */
  hetcclFloat8e5m2Fnuz = 13,
  hetcclNumTypes = 14
} hetcclDataType_t;

typedef enum {
  hetcclSum = 0,
  hetcclProd = 1,
  hetcclMax = 2,
  hetcclMin = 3,
  hetcclAvg = 4,
  hetcclNumOps = 5, /* values from here on come from hetcclRedOpCreatePreMulSum */
  hetcclMaxRedOp = 0x7fffffff
} hetcclRedOp_t;

typedef enum {
  hetcclScalarDevice = 0,       /* in device memory, read while the collective runs */
  hetcclScalarHostImmediate = 1 /* in host memory, read at once */
} hetcclScalarResidence_t;

/* A setting as the environment would give it, such as {"HETCCL_DEVICE", "cuda:1"}. */
typedef struct {
  const char* name;
  const char* value;
} hetcclSetting_t;

/* Settings given here take the place of the environment's. */
typedef struct {
  size_t size;
  const hetcclSetting_t* settings;
  size_t settingCount;
} hetcclConfig_t;
#define HETCCL_CONFIG_INITIALIZER \
  { sizeof(hetcclConfig_t), NULL, 0 }

#define HETCCL_SPLIT_NOCOLOR (-1)
#define HETCCL_SHRINK_DEFAULT 0x00
#define HETCCL_SHRINK_ABORT 0x01

/* ---- Version and errors ---- */

HETCCL_API hetcclResult_t hetcclGetVersion(int* version);
HETCCL_API const char* hetcclGetErrorString(hetcclResult_t result);
/* What failed `comm`, or else this thread's last failed call. `comm` may be null. */
HETCCL_API const char* hetcclGetLastError(hetcclComm_t comm);

/* ---- Communicators ---- */

/* Call it once, in a process that outlives the creation, and hand the id to every rank. */
HETCCL_API hetcclResult_t hetcclGetUniqueId(hetcclUniqueId* uniqueId);
HETCCL_API hetcclResult_t hetcclCommInitRank(hetcclComm_t* comm, int nranks, hetcclUniqueId commId, int rank);
HETCCL_API hetcclResult_t hetcclCommInitRankConfig(hetcclComm_t* comm, int nranks, hetcclUniqueId commId, int rank,
                                                   const hetcclConfig_t* config);
/* Under hetccl run, torchrun, mpirun or srun. */
HETCCL_API hetcclResult_t hetcclCommInitFromEnv(hetcclComm_t* comm);
/* Ranks of one color form a communicator, ordered by key. It has the parent's settings, changed by `config`. */
HETCCL_API hetcclResult_t hetcclCommSplit(hetcclComm_t comm, int color, int key, hetcclComm_t* newcomm,
                                          const hetcclConfig_t* config);
/* Only the ranks that stay call it. It works on a failed communicator too. */
HETCCL_API hetcclResult_t hetcclCommShrink(hetcclComm_t comm, const int* excludeRanksList, int excludeRanksCount,
                                           hetcclComm_t* newcomm, const hetcclConfig_t* config, int shrinkFlags);
/* Waits for this rank's pending operations, then frees the communicator. */
HETCCL_API hetcclResult_t hetcclCommDestroy(hetcclComm_t comm);
/* Frees the communicator at once. If this rank has operations pending, it fails on every rank, and this rank's streams
 * are released. Otherwise only calls that still need this rank fail. */
HETCCL_API hetcclResult_t hetcclCommAbort(hetcclComm_t comm);
/* Fails the communicator on every rank, so that all threads' calls on it return, and frees nothing. No flag exists. */
HETCCL_API hetcclResult_t hetcclCommRevoke(hetcclComm_t comm, int revokeFlags);
HETCCL_API hetcclResult_t hetcclCommCount(hetcclComm_t comm, int* count);
HETCCL_API hetcclResult_t hetcclCommUserRank(hetcclComm_t comm, int* rank);
/* This rank's device, such as "cuda:1" or "host". The text lives as long as the communicator. For a null `comm` it is
 * the device that a new one would get, and lives until this thread asks again. */
HETCCL_API hetcclResult_t hetcclCommDevice(hetcclComm_t comm, const char** device);
HETCCL_API hetcclResult_t hetcclCommGetAsyncError(hetcclComm_t comm, hetcclResult_t* asyncError);
/* JSON about the "topology" (a topology file), this rank's "paths" to its peers, its "counters", or its flight
 * "record". The text lives until this thread asks again. */
HETCCL_API hetcclResult_t hetcclCommReport(hetcclComm_t comm, const char* topic, const char** json);
/* Lets RDMA reach a buffer, so that it is sent and received with no staging copy. */
HETCCL_API hetcclResult_t hetcclCommRegister(hetcclComm_t comm, void* buff, size_t size, void** handle);
HETCCL_API hetcclResult_t hetcclCommDeregister(hetcclComm_t comm, void* handle);

/* ---- Memory and streams of a communicator's device ----
 * They serve every communicator of that device, and may outlive all. Making and freeing them takes a null `comm` too,
 * which stands for the device that a new communicator would get. */

HETCCL_API hetcclResult_t hetcclMemAlloc(hetcclComm_t comm, void** ptr, size_t size);
HETCCL_API hetcclResult_t hetcclMemFree(hetcclComm_t comm, void* ptr);
/* Copies between any two of host and device memory, in stream order. */
HETCCL_API hetcclResult_t hetcclMemcpy(hetcclComm_t comm, void* to, const void* from, size_t size,
                                       hetcclStream_t stream);
HETCCL_API hetcclResult_t hetcclStreamCreate(hetcclComm_t comm, hetcclStream_t* stream);
HETCCL_API hetcclResult_t hetcclStreamDestroy(hetcclComm_t comm, hetcclStream_t stream);
/* hetcclSuccess if the stream is idle, hetcclInProgress if it is not, or the communicator's error. */
HETCCL_API hetcclResult_t hetcclStreamQuery(hetcclComm_t comm, hetcclStream_t stream);
/* Waits for the stream, or returns the communicator's error and releases the streams that it holds. */
HETCCL_API hetcclResult_t hetcclStreamSynchronize(hetcclComm_t comm, hetcclStream_t stream);

/* ---- Reduction operators ---- */

/* A sum in which each rank's input is first multiplied by that rank's scalar. */
HETCCL_API hetcclResult_t hetcclRedOpCreatePreMulSum(hetcclRedOp_t* op, void* scalar, hetcclDataType_t datatype,
                                                     hetcclScalarResidence_t residence, hetcclComm_t comm);
/* Operations that were already issued with the operator are not affected. */
HETCCL_API hetcclResult_t hetcclRedOpDestroy(hetcclRedOp_t op, hetcclComm_t comm);

/* ---- Collectives. Counts and offsets are in elements. ---- */

/* In place if sendbuff == recvbuff. */
HETCCL_API hetcclResult_t hetcclAllReduce(const void* sendbuff, void* recvbuff, size_t count, hetcclDataType_t datatype,
                                          hetcclRedOp_t op, hetcclComm_t comm, hetcclStream_t stream);
/* In place if sendbuff == recvbuff. Only the root needs recvbuff. */
HETCCL_API hetcclResult_t hetcclReduce(const void* sendbuff, void* recvbuff, size_t count, hetcclDataType_t datatype,
                                       hetcclRedOp_t op, int root, hetcclComm_t comm, hetcclStream_t stream);
/* In place if sendbuff == recvbuff. Only the root needs sendbuff. */
HETCCL_API hetcclResult_t hetcclBroadcast(const void* sendbuff, void* recvbuff, size_t count, hetcclDataType_t datatype,
                                          int root, hetcclComm_t comm, hetcclStream_t stream);
/* In place if recvbuff == sendbuff + rank * recvcount. */
HETCCL_API hetcclResult_t hetcclReduceScatter(const void* sendbuff, void* recvbuff, size_t recvcount,
                                              hetcclDataType_t datatype, hetcclRedOp_t op, hetcclComm_t comm,
                                              hetcclStream_t stream);
/* In place if sendbuff == recvbuff + rank * sendcount. */
HETCCL_API hetcclResult_t hetcclAllGather(const void* sendbuff, void* recvbuff, size_t sendcount,
                                          hetcclDataType_t datatype, hetcclComm_t comm, hetcclStream_t stream);
/* The same with uneven shares: rank r's has counts[r] elements, and the shares lie end to end. */
HETCCL_API hetcclResult_t hetcclReduceScatterv(const void* sendbuff, void* recvbuff, const size_t* counts,
                                               hetcclDataType_t datatype, hetcclRedOp_t op, hetcclComm_t comm,
                                               hetcclStream_t stream);
HETCCL_API hetcclResult_t hetcclAllGatherv(const void* sendbuff, void* recvbuff, const size_t* counts,
                                           hetcclDataType_t datatype, hetcclComm_t comm, hetcclStream_t stream);
/* In place if sendbuff == recvbuff + root * count. Only the root needs recvbuff. */
HETCCL_API hetcclResult_t hetcclGather(const void* sendbuff, void* recvbuff, size_t count, hetcclDataType_t datatype,
                                       int root, hetcclComm_t comm, hetcclStream_t stream);
/* In place if recvbuff == sendbuff + root * count. Only the root needs sendbuff. */
HETCCL_API hetcclResult_t hetcclScatter(const void* sendbuff, void* recvbuff, size_t count, hetcclDataType_t datatype,
                                        int root, hetcclComm_t comm, hetcclStream_t stream);
/* Never in place. */
HETCCL_API hetcclResult_t hetcclAlltoAll(const void* sendbuff, void* recvbuff, size_t count, hetcclDataType_t datatype,
                                         hetcclComm_t comm, hetcclStream_t stream);
HETCCL_API hetcclResult_t hetcclAlltoAllv(const void* send, const size_t* sendCounts, const size_t* sendOffsets,
                                          void* recv, const size_t* recvCounts, const size_t* recvOffsets,
                                          hetcclDataType_t type, hetcclComm_t comm, hetcclStream_t stream);
/* Holds the stream until every rank's stream has reached its barrier. */
HETCCL_API hetcclResult_t hetcclBarrier(hetcclComm_t comm, hetcclStream_t stream);

/* ---- Point to point, and groups ---- */

HETCCL_API hetcclResult_t hetcclSend(const void* sendbuff, size_t count, hetcclDataType_t datatype, int peer,
                                     hetcclComm_t comm, hetcclStream_t stream);
HETCCL_API hetcclResult_t hetcclRecv(void* recvbuff, size_t count, hetcclDataType_t datatype, int peer,
                                     hetcclComm_t comm, hetcclStream_t stream);

/* A thread's calls between the outermost start and end are submitted together and progress together. That includes
 * the creation of communicators, so that one thread can make several ranks. */
HETCCL_API hetcclResult_t hetcclGroupStart(void);
HETCCL_API hetcclResult_t hetcclGroupEnd(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
