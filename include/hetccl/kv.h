/* Transfers of paged memory, such as a KV cache, with no packing by the caller. */
#ifndef HETCCL_KV_H
#define HETCCL_KV_H

/* NOLINTBEGIN(modernize-*): this header is C. */
#include <hetccl/hetccl.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Row r of the i-th block starts at base + blocks[i] * blockStride + r * rowStride. Sizes are in bytes. Whole blocks
 * have one row. For a slice of the heads, `base` is the first head's place and each token is a row. */
typedef struct {
  void* base;
  const int64_t* blocks; /* in host memory, read at once */
  size_t blockCount;
  size_t blockStride;
  size_t rows;
  size_t rowStride;
  size_t rowBytes;
} hetcclPages_t;

/* Like hetcclSend and hetcclRecv, in groups and graphs too, but they match only each other, and `peer` is another
 * rank. The rows form one message, so the two ends need agree only on its size. A receive names no block twice. */
HETCCL_API hetcclResult_t hetcclSendPages(const hetcclPages_t* pages, int peer, hetcclComm_t comm,
                                          hetcclStream_t stream);
HETCCL_API hetcclResult_t hetcclRecvPages(const hetcclPages_t* pages, int peer, hetcclComm_t comm,
                                          hetcclStream_t stream);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
