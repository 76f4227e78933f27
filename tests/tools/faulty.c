/* Preloaded into hetccl bench, it spoils float32 AllReduces on rank 1 in the way that FAULT names. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <hetccl/hetccl.h>
#include <stdlib.h>
#include <string.h>

hetcclResult_t hetcclAllReduce(const void* sendbuff, void* recvbuff, size_t count, hetcclDataType_t datatype,
                               hetcclRedOp_t op, hetcclComm_t comm, hetcclStream_t stream) {
  static struct Result { unsigned char bytes[1024]; } first;
  static int calls;
  __typeof__(hetcclAllReduce)* real = dlsym(RTLD_NEXT, "hetcclAllReduce");
  const hetcclResult_t result = real(sendbuff, recvbuff, count, datatype, op, comm, stream);
  int rank = 0;
  hetcclCommUserRank(comm, &rank);
  if (rank != 1 || datatype != hetcclFloat32 || count * sizeof(float) != sizeof first) return result;

  const char* fault = getenv("FAULT");
  struct Result* output = recvbuff;
  if (calls++ == 0) first = *output;
  if (strcmp(fault, "stale") == 0) *output = first;
  if (strcmp(fault, "one bit") == 0) output->bytes[sizeof first - sizeof(float)] ^= 1;
  return result;
}
