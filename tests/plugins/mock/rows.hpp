#pragma once

#include <functional>

#include "plugins/mock/memory.hpp"

namespace hetccl::mock {

// The GPU plugins' own row kernels, on one thread, bound to where their operands really lie.
std::function<void()> rowKernel(const hetcclCommand& command, Pins& pins);
std::function<void()> rowKernel(hetcclFan fan, Pins& pins);
std::function<void()> rowKernel(hetcclSort sort, Pins& pins);

}  // namespace hetccl::mock
