#include <assert.h>
#include <hetccl/moe.h>

enum { tokenCount = 4, hidden = 7168, choiceCount = tokenCount * 8, one = 0x3f80 /* in bfloat16 */ };
static uint16_t tokens[tokenCount * hidden], rows[2 * choiceCount * hidden], output[tokenCount * hidden];

int main(void) {
  hetcclComm_t comm;
  hetcclStream_t stream = NULL;
  hetcclMoe_t moe;
  hetcclMoeRoute_t route;
  hetcclMoeRouteInfo_t info;
  int32_t choices[choiceCount], counts[32];
  float weights[choiceCount];
  const uint16_t* results = rows;  // The experts change nothing.
  for (int i = 0; i < choiceCount; ++i) choices[i] = 2 * i, weights[i] = 1.0F / 8;
  for (int i = 0; i < tokenCount * hidden; ++i) tokens[i] = one;
  assert(hetcclCommInitFromEnv(&comm) == hetcclSuccess);
#include "block.c"
  assert(info.rows == choiceCount && counts[0] == 2 && counts[1] == 0);
  for (int i = 0; i < tokenCount * hidden; ++i) assert(output[i] == one);
}
