#pragma once

#include <hetccl/plugin.h>

#include <span>

#include "device/program.hpp"
#include "list_pool.hpp"
#include "tables.hpp"
#include "vendor.hpp"

namespace hetccl::gpu {

/// A copy or reduce command's work as the kernels take it. Any other command has none.
Work toWork(const hetcclCommand& command);

/// The device must be current, and have a KernelLauncher.
void launchTables(TableWork work, Stream stream);

/// Enqueues our other two kernels. The device must be current in every call.
class KernelLauncher {
public:
  /// Runs each kernel once: loading one later would wait for the device, and so for any pending operation.
  explicit KernelLauncher(int multiprocessors);

  /// The command's work, without its flags.
  void work(const hetcclCommand& command, Stream stream) const;
  /// Whole lanes, none of them empty or in need of a stream.
  void poll(std::span<const hetcclLane> lanes, Stream stream);

private:
  unsigned workBlocks_;
  unsigned pollingBlocks_;  ///< Few enough to be resident together, beside other kernels.
  ListPool pool_;
};

}  // namespace hetccl::gpu
