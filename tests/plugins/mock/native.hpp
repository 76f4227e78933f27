#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "base/mapping.hpp"
#include "plugins/mock/memory.hpp"

namespace hetccl::mock {

hetcclNativeInfo nativeInfo();
void makeNativeId(void* id);

struct Pipe;

/// One rank of the native library. Calls that are under way share in it.
struct Communicator {
  /// Returns once every rank has joined.
  Communicator(const void* id, int size, int rank);
  Pipe& pipe(int from, int to) const;

  const int size;
  const int rank;
  Mapping shared;
  std::atomic<bool> busy = false;  ///< Held by the group that runs; it hands the pipes on to the next.
  std::atomic<bool> aborted = false;
  std::atomic<bool> mismatched = false;
};

/// What a hetcclNative* points to.
using NativeHandle = std::shared_ptr<Communicator>;
inline NativeHandle& handleOf(hetcclNative* comm) { return *reinterpret_cast<NativeHandle*>(comm); }

/// A call that was checked, with the places where its buffers really lie.
struct NativeCall : hetcclNativeCall {
  NativeCall(const hetcclNativeCall& call, Pins& pins);
  size_t bytes() const;

  NativeHandle communicator;
};

/// One run of a group. Every rank sends its input to all that need it, and outputs are written at the very end.
class GroupRun {
public:
  explicit GroupRun(const std::vector<NativeCall>& calls) : calls_(calls) {}

  /// Never waits. Says whether anything happened.
  bool advance();
  bool ended() const { return ended_; }

private:
  struct Message {
    const NativeCall* call;
    Pipe* pipe;
    int peer;
    std::vector<std::byte> bytes;  ///< A header, then the payload.
    size_t moved = 0;
  };

  bool acquire();
  void post(const NativeCall& call);
  void deliver(const NativeCall& call);
  void end();

  const std::vector<NativeCall>& calls_;
  std::vector<Communicator*> held_;
  std::vector<Message> sends_;
  std::vector<Message> receives_;
  bool ended_ = false;
};

}  // namespace hetccl::mock
