/* Adds a vector over all ranks, in host memory.
 *
 *   hetccl run -n 4 -- ./allreduce
 */
#include <hetccl/hetccl.h>
#include <stdio.h>
#include <stdlib.h>

static void check(hetcclResult_t result) {
  if (result == hetcclSuccess) return;
  fprintf(stderr, "%s\n", hetcclGetLastError(NULL));
  exit(1);
}

int main(void) {
  hetcclComm_t comm;
  int rank;
  check(hetcclCommInitFromEnv(&comm));
  check(hetcclCommUserRank(comm, &rank));

  float values[2] = {1, (float)rank};
  check(hetcclAllReduce(values, values, 2, hetcclFloat32, hetcclSum, comm, NULL));
  check(hetcclStreamSynchronize(comm, NULL));
  printf("%g ranks, whose numbers add up to %g\n", values[0], values[1]);

  check(hetcclCommDestroy(comm));
  return 0;
}
