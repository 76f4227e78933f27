#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "handles.hpp"

namespace hetccl::opencl {

/// Flags, for a device that cannot watch memory: a user event stands for each wait, and a callback does each lowering.
/// Callbacks share in its ownership, as they may come after the device was closed.
class Gates : public std::enable_shared_from_this<Gates> {
public:
  /// What to wait for in place of the flag's next raising; null if that has happened.
  Event await(uint32_t* flag, cl_context context);
  void raise(uint32_t* flag);

  /// Lowers the flag when `event` completes. It belongs to `queue`, which runs a lane for `stream`.
  void lowerAfter(const Event& event, uint32_t* flag, cl_command_queue queue, cl_command_queue stream);
  /// Whether any flag of the stream has yet to be lowered.
  bool lowering(cl_command_queue stream);
  /// Throws if a command has failed. No flag is lowered from then on.
  void checkCommands();

  void pin(void* memory, size_t bytes);
  /// Forgets the flags in that memory, so that nothing of an aborted operation reaches whatever lies there next.
  void unpin(void* memory);

private:
  /// The nth raising of a flag goes with the nth wait for it, whichever comes first.
  struct Gate {
    size_t earlyRaisings = 0;
    std::deque<Event> waits;
  };
  struct Lowering {
    uint64_t number;
    uint32_t* flag;
    cl_command_queue stream;
  };

  void complete(cl_command_queue queue, uint64_t number, cl_int status);

  std::mutex mutex_;  ///< Never held around a call that may run a callback.
  std::map<const void*, Gate> gates_;
  std::map<cl_command_queue, std::deque<Lowering>> lowerings_;
  std::map<void*, size_t> pinned_;
  uint64_t nextNumber_ = 0;
  cl_int failure_ = CL_SUCCESS;
};

}  // namespace hetccl::opencl
