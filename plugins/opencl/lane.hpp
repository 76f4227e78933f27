#pragma once

#include <hetccl/plugin.h>

#include <vector>

#include "gates.hpp"
#include "reducer.hpp"

namespace hetccl::opencl {

/// What it takes to run a lane. It serves one stream at a time.
struct LaneResources {
  explicit LaneResources(const Reducer& reducer);

  const Reducer& reducer;
  Queue queue;  ///< For a lane beyond the first, which runs on the stream itself.
  Kernel kernel;
  Svm scratch;  ///< Where operands are staged; null if they need not be.

  bool claimed = false;  ///< A thread is enqueueing.
  cl_command_queue stream = nullptr;
  Event lastUse;
};

/// Turns a lane's commands into those of an in-order queue.
class LaneWriter {
public:
  LaneWriter(LaneResources& resources, Gates& gates, cl_command_queue queue)
      : resources_(resources), gates_(gates), queue_(queue) {}

  /// What is written next starts only after this event, if there is one.
  void waitFor(Event event);
  void write(const hetcclCommand& command);
  /// Submits what was written, and returns the event of its end.
  Event finish();

private:
  template <class Function, class... Args>
  void enqueue(const char* call, Function function, Args... args);
  const Event& end();
  void copy(void* to, const void* from, size_t bytes);
  void reduce(const KernelWork& work);
  void reduceStaged(const hetcclWork& work);

  LaneResources& resources_;
  Gates& gates_;
  cl_command_queue queue_;
  std::vector<Event> waits_;
  Event last_;
};

}  // namespace hetccl::opencl
