#pragma once

#include <hetccl/plugin.h>

#include <map>
#include <mutex>
#include <vector>

#include "handles.hpp"

namespace hetccl::opencl {

/// The memory that we allocated. SVM belongs to one context, so while a queue of another context uses an allocation it
/// is mapped, which makes it host memory.
class Allocations {
public:
  Allocations(cl_context context, cl_device_id device) : context_(context), queue_(createQueue(context, device)) {}

  void* allocate(size_t bytes);
  void free(void* memory);

  /// Makes the allocations that a program names usable in `context`, and returns them.
  std::vector<const void*> prepare(const hetcclProgram& program, cl_context context);
  /// They are in use until `end`.
  void hold(const std::vector<const void*>& used, const Event& end);

private:
  struct Allocation {
    Svm memory;
    size_t bytes;
    bool mapped = false;
    Event lastUse;
  };

  Allocation* containing(const void* address);
  void setMapped(Allocation& allocation, bool mapped);

  cl_context context_;
  Queue queue_;  ///< Only maps and unmaps, so it never waits for a flag.
  std::mutex mutex_;
  std::map<const void*, Allocation> all_;
};

}  // namespace hetccl::opencl
