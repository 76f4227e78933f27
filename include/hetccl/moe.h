/* Dispatch and combine for a mixture of experts. All but the destroying functions and hetcclMoeRouteInfo are
 * collective. They may not be in a group, and the work of one hetcclMoe_t must be in one stream's order.
 * Arrays are in the memory of the rank's device. */
#ifndef HETCCL_MOE_H
#define HETCCL_MOE_H

/* NOLINTBEGIN(modernize-*): this header is C. */
#include <hetccl/hetccl.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hetcclMoe* hetcclMoe_t;
typedef struct hetcclMoeRoute* hetcclMoeRoute_t;

/* Only `experts` may differ between ranks. */
typedef struct {
  size_t size;
  int experts;     /* this rank's, maybe none. Experts are numbered rank by rank. */
  int topK;        /* the choices of each token */
  size_t rowBytes; /* the most in any dispatch or combine */
  /* Both 0 for exact sizes. Otherwise all sizes are fixed, and no call waits for a device that has row kernels. */
  size_t maxTokens;   /* of one rank */
  size_t capacity;    /* the rows of one expert */
  size_t bufferBytes; /* for rows on their way; 0: 16 MiB among host ranks, else 256 MiB */
} hetcclMoeConfig_t;
#define HETCCL_MOE_CONFIG_INITIALIZER \
  { sizeof(hetcclMoeConfig_t), 0, 0, 0, 0, 0, 0 }

typedef struct {
  /* Of a dispatch's output and a combine's input. They are sorted by expert, then by their token's rank, then by
   * token. With fixed sizes each expert has `capacity` rows, and those past its count are neither written nor read. */
  size_t rows;
  size_t crossings; /* the rows that a dispatch sends from this rank to other hosts */
} hetcclMoeRouteInfo_t;

HETCCL_API hetcclResult_t hetcclMoeCreate(hetcclMoe_t* moe, const hetcclMoeConfig_t* config, hetcclComm_t comm);
/* Call it once its work has ended. Its routes may be destroyed later. */
HETCCL_API hetcclResult_t hetcclMoeDestroy(hetcclMoe_t moe);

/* `experts` (-1 for none) and `weights` are [tokens][topK]. With exact sizes it waits for the stream. An unknown
 * expert or an overflow fails the communicator. A route serves any number of dispatches and combines. */
HETCCL_API hetcclResult_t hetcclMoeRouteCreate(hetcclMoeRoute_t* route, const int32_t* experts, const float* weights,
                                               size_t tokens, hetcclMoe_t moe, hetcclStream_t stream);
/* Work that was already issued is not affected, but a graph needs its routes for as long as it is replayed. */
HETCCL_API hetcclResult_t hetcclMoeRouteDestroy(hetcclMoeRoute_t route);
HETCCL_API hetcclResult_t hetcclMoeRouteInfo(hetcclMoeRoute_t route, hetcclMoeRouteInfo_t* info);
/* Not collective. Writes each local expert's count, each row's weight, and which of its token's choices each row is.
 * Any of the three may be null. */
HETCCL_API hetcclResult_t hetcclMoeRouteDescribe(hetcclMoeRoute_t route, int32_t* counts, float* weights,
                                                 int32_t* choices, hetcclStream_t stream);

/* Copies each token to a row for each of its choices. The scales of 8-bit tokens take a dispatch of their own. */
HETCCL_API hetcclResult_t hetcclMoeDispatch(const void* tokens, void* rows, size_t rowBytes, hetcclMoeRoute_t route,
                                            hetcclStream_t stream);
/* Each token becomes the sum of its rows, of `hidden` float16, bfloat16 or float32 values each. */
HETCCL_API hetcclResult_t hetcclMoeCombine(const void* rows, void* tokens, size_t hidden, hetcclDataType_t datatype,
                                           int weighted, hetcclMoeRoute_t route, hetcclStream_t stream);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
