#pragma once

#include "runtime/communicator.hpp"

namespace hetccl {

/// Runs fans in a stream's order: by the device's kernels, else by the host where it can reach the device's memory,
/// else by plain copies. Their tables are in device memory for the first way, and in host memory for the others.
class RowMover {
public:
  explicit RowMover(Communicator& communicator) : communicator_(communicator), device_(*communicator.device()) {}

  bool hasKernels() const { return device_.info().copiesRows != 0; }
  void run(const hetcclFan& fan, hetcclStream_t stream) const;

private:
  void spreadByCopies(const hetcclFan& fan, hetcclStream_t stream) const;
  void sumByCopies(const hetcclFan& fan, hetcclStream_t stream) const;

  Communicator& communicator_;
  Device& device_;
};

}  // namespace hetccl
