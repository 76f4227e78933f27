#include <assert.h>
#include <hetccl/hetccl.h>
#include <string.h>

int main(void) {
  const int nranks = 1, rank = 0;
  hetcclUniqueId id;
  hetcclComm_t comm;
  assert(hetcclGetUniqueId(&id) == hetcclSuccess);
#include "block.c"
  const char* device;
  assert(hetcclCommDevice(comm, &device) == hetcclSuccess && strcmp(device, "opencl:0") == 0);
  return hetcclCommDestroy(comm);
}
