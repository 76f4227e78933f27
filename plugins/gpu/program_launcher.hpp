#pragma once

#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "lane.hpp"

namespace hetccl::gpu {

/// Lays a program's lanes onto streams. The device must be current in every call.
class ProgramLauncher {
public:
  /// `gates` is the value of HETCCL_GATES.
  ProgramLauncher(std::string_view gates, int multiprocessors);

  void launch(std::span<const hetcclLane> lanes, Stream stream);

private:
  struct Branch {
    OwnedStream stream;
    Owned<GPU(Event_t), GPU(EventDestroy)> event;
  };

  Branch& branch(Stream trunk, size_t index);
  void fork(std::span<const hetcclLane> streamed, std::span<const hetcclLane> polled, Stream stream);
  void forkInGraph(std::span<const hetcclLane> streamed, std::span<const hetcclLane> polled, Stream stream);

  Gates gates_;
  bool launchesBlock_;
  KernelLauncher kernels_;
  std::mutex mutex_;
  /// Each stream has branches of its own: shared ones would order unrelated programs, and draw them into captures.
  std::map<std::pair<Stream, size_t>, Branch> branches_;
};

}  // namespace hetccl::gpu
