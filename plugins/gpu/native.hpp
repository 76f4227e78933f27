// Communicators of NCCL or RCCL. A destroyed one may still be passed in, by a launch that raced with an abort.
#pragma once

#include <hetccl/plugin.h>

#include <functional>
#include <span>

#include "vendor.hpp"

namespace hetccl::gpu {

hetcclNativeInfo describeNative(const vendor::Properties& device);
void makeNativeId(void* id);
hetcclNative* createNative(int device, const void* id, int size, int rank);
/// Runs `enqueue`, which calls runNative, where no group of the application's is open. Inside one, the library would
/// hold our calls back until its end, and so put them on the stream behind the commands that need their results.
void outsideApplicationsGroup(int device, Stream stream, const std::function<void()>& enqueue);
/// Enqueues the calls as one group.
void runNative(std::span<const hetcclNativeCall> calls, Stream stream);
void checkNative(hetcclNative& comm);
void destroyNative(hetcclNative& comm, bool abort);

}  // namespace hetccl::gpu
