#include <assert.h>
#include <hetccl/kv.h>

static unsigned char cache[4 * 16 * 8 * 256], heads[2][16][2][256];

int main(void) {
  hetcclComm_t comm;
  hetcclStream_t stream = NULL;
  int rank;
  assert(hetcclCommInitFromEnv(&comm) == hetcclSuccess && hetcclCommUserRank(comm, &rank) == hetcclSuccess);
  const int peer = 1 - rank;
  if (rank == 0) {
    const int64_t ids[] = {3, 1};
    const size_t count = 2;
    for (size_t i = 0; i < sizeof cache; ++i) cache[i] = i / 256 % 251;
#include "block.c"
  } else {
    const int64_t first = 0;
    const hetcclPages_t all = {heads, &first, 1, sizeof heads, 1, sizeof heads, sizeof heads};
    assert(hetcclRecvPages(&all, peer, comm, stream) == hetcclSuccess);
    assert(heads[0][0][0][0] == (3 * 16 * 8 + 2) % 251 && heads[1][15][1][255] == ((16 + 15) * 8 + 3) % 251);
  }
  return hetcclCommDestroy(comm);
}
