#pragma once

#include <hetccl/plugin.h>

#include "kernel_launcher.hpp"

namespace hetccl::gpu {

/// How a stream waits for a flag.
enum class Gates { flags, callback, kernel };

/// Whether the lane has what no kernel can run: a native call, or a copy with pageable memory.
bool needsStream(const hetcclLane& lane);

/// Enqueues the lane's commands on the stream, in order.
void enqueueLane(const hetcclLane& lane, Gates gates, KernelLauncher& kernels, Stream stream);

}  // namespace hetccl::gpu
