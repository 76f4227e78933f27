/* Preloaded into hetccl bench, it spoils float32 AllReduces on rank 1 in the way that FAULT names. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <hetccl/hetccl.h>
#include <stdlib.h>
#include <string.h>

hetcclResult_t hetcclAllReduce(const void* sendbuff, void* recvbuff, size_t count, hetcclDataType_t datatype,
                               hetcclRedOp_t op, hetcclComm_t comm, hetcclStream_t stream) {
  static float first[256];
  static int calls;
  __typeof__(hetcclAllReduce)* real = dlsym(RTLD_NEXT, "hetcclAllReduce");
  const hetcclResult_t result = real(sendbuff, recvbuff, count, datatype, op, comm, stream);
  int rank = 0;
  hetcclCommUserRank(comm, &rank);
  if (rank != 1 || datatype != hetcclFloat32 || count != sizeof first / sizeof *first) return result;

  const char* fault = getenv("FAULT");
  if (calls++ == 0) memcpy(first, recvbuff, sizeof first);
  if (strcmp(fault, "stale") == 0) memcpy(recvbuff, first, sizeof first);
  if (strcmp(fault, "one bit") == 0) ((unsigned char*)recvbuff)[sizeof first - sizeof *first] ^= 1;
  return result;
}
