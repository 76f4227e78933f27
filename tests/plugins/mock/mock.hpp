// A vendor for tests on machines with no GPU: HETCCL_DEVICE=mock:N, with HETCCL_PLUGIN_PATH=HETCCL_MOCK_FOLDER.
//
// - The host faults if it touches device memory. IPC works between threads and between processes.
// - A launch is refused if a flag, or an operand of a reduction or a native call, is host memory that is not pinned,
//   or if an operand runs past the end of its allocation. Pinning a page twice is refused too.
// - The variants with a reduce kernel also have the row kernels of the GPU plugins.
// - Each stream is a thread, which polls flags as a GPU does.
// - The native library works among up to 16 ranks of one machine. Its id has 4,108 bytes, and it lacks avg and the
//   8-bit floats. It promises no more than NCCL: a communicator runs one group at a time, no call of a group sees
//   another's result, and a send ends only when it has been received. Calls that do not match never end, until an
//   abort, and nativeCheck tells of them.
#pragma once

#include <hetccl/plugin.h>

namespace hetccl::mock {

/// Device N is of the variant N % variantCount.
enum Variant {
  kernelAndNative,
  kernelOnly,
  nativeOnly,  ///< It launches, but has no reduce kernel.
  launchOnly,
  copiesOnly,  ///< No launch.
  copiesAndNative,
  variantCount
};
inline constexpr int deviceCount = 8 * variantCount;

/// What this process has enqueued so far, for a test to see which way was taken.
struct Counts {
  size_t reductions;
  size_t nativeCalls;
};
HETCCL_API Counts counts();

/// From beginCapture to endCapture, what is enqueued on a stream from createStream is recorded and does not run.
struct Graph;
HETCCL_API void beginCapture(hetcclStream_t stream);
HETCCL_API Graph* endCapture(hetcclStream_t stream);
HETCCL_API void replay(const Graph* graph, hetcclStream_t stream);
/// Its programs are released once the replays that are under way have ended.
HETCCL_API void destroy(Graph* graph);

}  // namespace hetccl::mock
