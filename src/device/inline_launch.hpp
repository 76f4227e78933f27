#pragma once

#include "device/device.hpp"

namespace hetccl {

/// Runs a program to its end on this thread, for a device that has only copies and streams.
void launchInline(Device& device, const hetcclProgram& program, hetcclStream_t stream);

}  // namespace hetccl
