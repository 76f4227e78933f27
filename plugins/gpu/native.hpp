// Communicators of NCCL or RCCL. A destroyed one may still be passed in, by a launch that raced with an abort.
#pragma once

#include <hetccl/plugin.h>

#include <span>

#include "vendor.hpp"

namespace hetccl::gpu {

hetcclNativeInfo describeNative(const vendor::Properties& device);
void makeNativeId(void* id);
hetcclNative* createNative(int device, const void* id, int size, int rank);
/// Enqueues the calls as one group.
void runNative(std::span<const hetcclNativeCall> calls, Stream stream);
void checkNative(hetcclNative& comm);
void destroyNative(hetcclNative& comm, bool abort);

}  // namespace hetccl::gpu
