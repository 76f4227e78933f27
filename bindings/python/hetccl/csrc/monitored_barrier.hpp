#pragma once

#include "communicator.hpp"

namespace hetccl::pytorch {

/// A barrier in the store, at which rank 0 names the ranks that did not come. It leaves the communicator untouched.
/// Its errors begin as Gloo's do, since scripts search for those words.
void passMonitoredBarrier(c10d::Store& store, int rank, int size, milliseconds timeout, bool nameAllRanks);

}  // namespace hetccl::pytorch
