#include <assert.h>
#include <hetccl/hetccl.h>

int main(void) {
  hetcclComm_t comm;
  hetcclStream_t stream = NULL;
  const size_t count = 2;
  float input[] = {1, 2}, output[] = {0, 0};
#include "block.c"
  assert(output[0] == 2 && output[1] == 4);
}
