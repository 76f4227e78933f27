/* What a vendor implements: a shared library libhetccl-NAME.so that exports hetcclGetPlugin.
 *
 * Any function may be called from any thread, and must leave that thread's current device as it found it. */
#ifndef HETCCL_PLUGIN_H
#define HETCCL_PLUGIN_H

/* NOLINTBEGIN(modernize-*): this header is C. */
#include <hetccl/hetccl.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HETCCL_PLUGIN_VERSION 1
#define HETCCL_MAX_OPERANDS 32

/* Null for success, else the cause. The text must last until this thread's next call into the plugin. */
typedef const char* hetcclStatus;

typedef struct hetcclDevice hetcclDevice; /* the plugin's own */
typedef struct hetcclNative hetcclNative; /* the plugin's own: a communicator of the vendor's library */

/* ---- Programs ---- */

/* Every output becomes inputs[0] op inputs[1] op ..., combined in that order.
 * - Operands are device memory or pinned host memory, at any alignment. An output may be exactly an input.
 * - Integers wrap. 8- and 16-bit floats are combined in float32 and rounded once, to nearest even. 8-bit floats
 *   saturate at their largest finite value. NaN wins min and max, and -0 is less than +0. */
typedef struct {
  const void* const* inputs;
  void* const* outputs;
  int inputCount;  /* 1 to HETCCL_MAX_OPERANDS */
  int outputCount; /* likewise */
  size_t count;
  hetcclDataType_t type;
  hetcclRedOp_t op;         /* sum, prod, max or min */
  int divisor;              /* above 1: the result is divided by it before rounding; integers truncate */
  int scaledInput;          /* -1, or the input that is first multiplied by the scalar and rounded to `type` */
  uint64_t scalar;          /* its first bytes hold a value of `type` ... */
  const void* deviceScalar; /* ... unless this is set: then the scalar is read here when the work runs */
} hetcclWork;

typedef enum {
  hetcclNativeAllReduce,
  hetcclNativeReduce,
  hetcclNativeReduceScatter,
  hetcclNativeAllGather,
  hetcclNativeBroadcast,
  hetcclNativeSend,
  hetcclNativeRecv
} hetcclNativeKind;

/* A call of the vendor's library, with the meaning that NCCL gives to its arguments. */
typedef struct {
  hetcclNative* comm;
  hetcclNativeKind kind;
  const void* input;
  void* output;
  size_t count;
  hetcclDataType_t type;
  hetcclRedOp_t op; /* sum, prod, max, min or avg */
  int peer;         /* the root or the peer, as a rank of `comm` */
} hetcclNativeCall;

typedef enum {
  hetcclCommandNothing, /* only its flags */
  hetcclCommandCopy,    /* `work`: `count` bytes from the one input to every output; pageable memory too */
  hetcclCommandReduce,  /* `work` */
  hetcclCommandNative,  /* `native`; those that follow each other with no flag between them form one group */
  hetcclCommandRows     /* `work` and `rows`: rows of `count` bytes from input i to output i; only if `copiesRows` */
} hetcclCommandKind;

/* Each operand is the first of `count` rows, in device or pinned memory. Strides are in bytes. */
typedef struct {
  size_t count;
  size_t inputStride;
  size_t outputStride;
} hetcclRows;

/* Flags lie in pinned host memory. hetccl raises them to 1 and the device lowers them to 0, so a program holds no
 * sequence number and can be replayed. A flag is raised again only after it was lowered. */
typedef struct {
  hetcclCommandKind kind;
  uint32_t* await; /* if set, the command starts only when this is 1 */
  uint32_t* lower; /* if set, 0 is stored here once the host can see all that the lane has done so far */
  hetcclWork work;
  hetcclNativeCall native;
  hetcclRows rows;
} hetcclCommand;

/* Commands that run strictly in order. */
typedef struct {
  const hetcclCommand* commands;
  size_t commandCount;
} hetcclLane;

/* Lanes start when the stream reaches the program, and the stream goes on when all have ended. A lane that awaits a
 * flag must never hold up another. All of this memory is the caller's again once `launch` returns. */
typedef struct {
  const hetcclLane* lanes;
  size_t laneCount;
  /* Set if the stream is being captured: call it, from any thread, once no graph can replay the program any more. */
  void (*release)(void* context);
  void* releaseContext;
} hetcclProgram;

/* ---- Rows that are routed by tables. All memory is the device's, and is read when the work runs. ---- */

/* Row r of `rows` is tied to the rows of `scattered` that a line of the table names. -1 names none. */
typedef struct {
  void* rows;
  void* scattered;
  size_t count;
  size_t rowBytes;
  const int32_t* table;
  const int32_t* lines; /* the line of each row; null: row r has line r */
  const float* weights; /* for a sum, one for each entry of the table; null: all are 1 */
  int width;            /* the entries in a line */
  /* 0: each row is copied to those that it is tied to. 1: it becomes their weighted sum, added up in float32 from +0,
   * in the line's order, and rounded once. */
  int sums;
  hetcclDataType_t type; /* of a sum: float16, bfloat16 or float32 */
} hetcclFan;

/* Sorts entries into buckets, keeping their order. The n-th entry whose key is first + b gets the place
 * b * capacity + n, and all others get -1. */
typedef struct {
  const int32_t* keys;
  int32_t* places;
  int32_t* counts; /* by bucket */
  uint32_t* fault; /* pinned: set to 1 if a bucket overflows, or a key is not in [-1, keyLimit) */
  int32_t entries;
  int32_t keyLimit;
  int32_t first;
  int32_t buckets;
  int32_t capacity;
} hetcclSort;

/* ---- The plugin ---- */

typedef struct {
  char model[128];
  char pciAddress[32];    /* such as 0000:3b:00.0; empty if there is none */
  int hostMemory;         /* the host's own code may read and write what `allocate` returns */
  uint32_t reduceTypes;   /* bit t is set if `launch` reduces hetcclDataType_t t, with every op */
  int launches;           /* `launch` works on this device, with the gates that were asked for */
  int lacksDefaultStream; /* the vendor has none, so each rank gets a stream of its own for null */
  int copiesRows;         /* `launch` takes hetcclCommandRows, and `fan` and `sort` work */
} hetcclDeviceInfo;

/* The vendor's own collective library. */
typedef struct {
  char name[64];  /* with its version, such as "NCCL 2.28.9" */
  size_t idBytes; /* of any size */
  uint32_t types; /* bit t is set if it reduces hetcclDataType_t t; it must move hetcclUint8 */
  uint32_t ops;   /* bit o is set if it has hetcclRedOp_t o */
  uint32_t kinds; /* bit k is set if it has hetcclNativeKind k */
} hetcclNativeInfo;

#define HETCCL_IPC_HANDLE_BYTES 128
typedef struct {
  char internal[HETCCL_IPC_HANDLE_BYTES];
} hetcclIpcHandle;

typedef struct {
  int version;      /* HETCCL_PLUGIN_VERSION */
  const char* name; /* as in HETCCL_DEVICE; devices of one name are one vendor */

  /* -- Required -- */
  hetcclStatus (*countDevices)(int* count);
  /* `gates` is HETCCL_GATES: "auto", or a way of waiting for flags. A plugin that has one way ignores it. */
  hetcclStatus (*open)(int index, const char* gates, hetcclDevice** device, hetcclDeviceInfo* info);
  void (*close)(hetcclDevice* device);
  hetcclStatus (*allocate)(hetcclDevice* device, size_t bytes, void** memory);
  hetcclStatus (*free)(hetcclDevice* device, void* memory);
  /* In stream order, between any two of host and device memory. The null stream is the device's default one. */
  hetcclStatus (*copy)(hetcclDevice* device, void* to, const void* from, size_t bytes, hetcclStream_t stream);
  hetcclStatus (*createStream)(hetcclDevice* device, hetcclStream_t* stream);
  hetcclStatus (*destroyStream)(hetcclDevice* device, hetcclStream_t stream);
  /* Never blocks. */
  hetcclStatus (*queryStream)(hetcclDevice* device, hetcclStream_t stream, int* idle);

  /* -- Optional: leave null what the device lacks -- */
  /* The device that this thread or process already uses, or -1. Must not start the vendor's runtime. */
  int (*currentDevice)(void);
  /* Whether this is host memory. Without it, a device rank's buffers are all handed to the device. */
  int (*isHostMemory)(hetcclDevice* device, const void* memory);
  /* Makes whole pages of host memory reachable for the device's commands, at their host addresses. */
  hetcclStatus (*pin)(hetcclDevice* device, void* memory, size_t bytes);
  void (*unpin)(hetcclDevice* device, void* memory);

  /* Enqueues a program and returns without waiting for its flags, unless the vendor's queue is full. Without it,
   * the calling thread runs the program by `copy` and `nativeRun`, and the host reduces. */
  hetcclStatus (*launch)(hetcclDevice* device, const hetcclProgram* program, hetcclStream_t stream);
  /* Called after each raising of a flag, for devices that cannot watch memory; maybe before `launch` has enqueued the
   * command that awaits it. It runs on the proxy thread, and must never wait for the device. */
  void (*raised)(hetcclDevice* device, uint32_t* flag);
  /* 0, or a number that is unique to the graph capture that `stream` is part of. */
  hetcclStatus (*captureId)(hetcclDevice* device, hetcclStream_t stream, uint64_t* id);

  /* Memory from `allocate`, for ranks of this vendor on this host, in this process or another. It must stay
   * valid until closeIpc, even if its owner frees it first. */
  hetcclStatus (*exportIpc)(hetcclDevice* device, void* memory, hetcclIpcHandle* handle);
  hetcclStatus (*openIpc)(hetcclDevice* device, const hetcclIpcHandle* handle, void** memory);
  void (*closeIpc)(hetcclDevice* device, void* memory);
  /* A dma-buf, for a NIC, in which `memory` lies at `offset`. The caller closes the descriptor. */
  hetcclStatus (*exportDmaBuf)(hetcclDevice* device, void* memory, size_t bytes, int* descriptor, uint64_t* offset);

  /* Loads the vendor's collective library, or says why it cannot. The functions below come with it. */
  hetcclStatus (*nativeLoad)(hetcclDevice* device, hetcclNativeInfo* info);
  hetcclStatus (*nativeMakeId)(hetcclDevice* device, void* id);
  hetcclStatus (*nativeCreate)(hetcclDevice* device, const void* id, int size, int rank, hetcclNative** comm);
  /* Enqueues the calls as one group. */
  hetcclStatus (*nativeRun)(hetcclDevice* device, const hetcclNativeCall* calls, size_t count, hetcclStream_t stream);
  /* The library's asynchronous error, if it has one. Never blocks. */
  hetcclStatus (*nativeCheck)(hetcclNative* comm);
  /* With `abort`, it also ends calls that are under way, and waits for no peer. Another thread may still name
   * `comm` in a call after that, which must then end at once. */
  void (*nativeDestroy)(hetcclNative* comm, int abort);

  /* Needed for `copiesRows`. In stream order. Without them rows move by `copy`, and the host waits to sort and to add.
   */
  hetcclStatus (*fan)(hetcclDevice* device, const hetcclFan* fan, hetcclStream_t stream);
  hetcclStatus (*sort)(hetcclDevice* device, const hetcclSort* sort, hetcclStream_t stream);
} hetcclPlugin;

/* The one symbol that a plugin's library exports. */
HETCCL_API const hetcclPlugin* hetcclGetPlugin(void);

/* Adds a plugin that is part of the program itself. It must stay valid until the process ends. */
HETCCL_API hetcclResult_t hetcclAddPlugin(const hetcclPlugin* plugin);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
