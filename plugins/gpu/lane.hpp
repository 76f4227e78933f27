#pragma once

#include <hetccl/plugin.h>

#include "kernel_launcher.hpp"

namespace hetccl::gpu {

/// How a stream waits for a flag.
enum class Gates { flags, callback, kernel };

/// In stream order, between any two kinds of memory. With pageable memory it may wait for the stream.
void enqueueCopy(void* to, const void* from, size_t bytes, Stream stream);

/// Whether the lane has what no kernel can run: a native call, or a copy with host memory that we did not pin.
bool needsStream(const hetcclLane& lane);

/// Enqueues the lane's commands on the stream, in order.
void enqueueLane(const hetcclLane& lane, Gates gates, KernelLauncher& kernels, Stream stream);

}  // namespace hetccl::gpu
