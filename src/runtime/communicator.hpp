#pragma once

#include <functional>
#include <future>
#include <list>
#include <memory>

#include "runtime/agreement.hpp"
#include "runtime/fork_guard.hpp"
#include "runtime/operation_pool.hpp"
#include "runtime/plan_cache.hpp"
#include "runtime/program.hpp"
#include "runtime/staging_memory.hpp"

namespace hetccl {

/// One rank of a job. One thread at a time issues its calls; the methods for which any thread will do say so.
class Communicator {
public:
  using Meet = std::function<std::unique_ptr<Control>(Failure&)>;

  /// Returns when all ranks have made theirs. If one cannot, all throw its cause.
  static std::unique_ptr<Communicator> create(const Meet& meet, std::shared_ptr<Device> device,
                                              const Settings& settings, const Ancestry& ancestry = {});
  /// Waits for the pending operations, unless the communicator fails. Then it returns promptly, whatever peers do.
  static void destroy(std::unique_ptr<Communicator> communicator);
  /// From any thread.
  static void abort(std::unique_ptr<Communicator> communicator);

  ~Communicator() { box_->writeTrace(); }

  Rank rank() const { return channels_.self; }
  int size() const { return job_.size(); }
  const Job& job() const { return job_; }
  /// As they were given, for communicators that derive from this one.
  const Settings& settings() const { return settings_; }
  const std::shared_ptr<Device>& device() const { return device_; }
  const Channels& channels() const { return channels_; }
  const Failure& failure() const { return *failure_; }
  Control& control() {
    forks_.refuseChild();
    return *control_;
  }
  BlackBox& blackBox() {
    forks_.refuseChild();
    return *box_;
  }

  /// Marks the time in which the issuing thread uses the communicator, which abort waits out. Returns the old mark.
  bool setIssuing(bool issuing) {
    const bool was = issuing_.load(std::memory_order_relaxed);
    issuing_.store(issuing, std::memory_order_release);
    return was;
  }

  /// What stands for the null stream on a device that has no default one. Ranks that are threads cannot share it.
  const std::shared_ptr<void>& defaultStream() const { return defaultStream_; }
  hetcclStream_t streamFor(hetcclStream_t given) const { return given != nullptr ? given : defaultStream_.get(); }
  bool blocks(const Request& request) const { return request.stream == nullptr && isHost_; }
  /// Whether the issuing thread may drive the engine.
  bool proxyIdle() const { return proxy_.idle(); }
  /// Runs a blocking call on this thread. The proxy must be idle.
  void run(const Request& request);
  /// The same, or nothing at all if the call does not `repeat` one. Says which.
  bool runAgain(const Repetition& call);
  /// Whether it `repeats` a transfer of one chunk over shared memory. `attempt` does it, unless the peer is late.
  bool brief(const Repetition& call) const;
  bool attempt(const Repetition& call);
  Request requestFor(const Repetition& call) const;

  /// The operation is ours again through `recycle`, or once the proxy has handed it back.
  ProgramBuilder::Entry prepare(const Request& request);
  void recycle(Operation& operation) { operations_.recycle(operation); }
  Engine& engine() { return engine_; }
  Proxy& proxy() { return proxy_; }
  /// For calls of our own on a device rank.
  hetcclStream_t ownStream();

  /// These five from any thread. `synchronize` releases the streams that a failed communicator holds.
  bool streamIdle(hetcclStream_t stream);
  void synchronize(hetcclStream_t stream);
  void fail(const Error& cause);
  void revoke();
  void releaseStreams();

  void* registerBuffer(std::span<std::byte> buffer);
  void deregisterBuffer(void* handle);

private:
  struct Registration {
    std::span<std::byte> buffer;
    std::shared_ptr<void> access;
  };

  Communicator(std::shared_ptr<Failure> failure, std::shared_ptr<Control> control, std::shared_ptr<Device> device,
               const Settings& settings, const Ancestry& ancestry);
  static void dispose(std::unique_ptr<Communicator> communicator);

  auto issuing() {
    setIssuing(true);
    return ScopeExit([this] { setIssuing(false); });
  }
  Lane& laneOf(const Request& request) {
    if (!lanes_[request.lane()]) [[unlikely]]
      openLane(request).number = request.lane();
    return *lanes_[request.lane()];
  }
  Lane& openLane(const Request& request);
  Memory memoryOf(const void* input, void* output, bool native = false) const {
    return {static_cast<std::byte*>(const_cast<void*>(input)), static_cast<std::byte*>(output),
            memory_.scratch(native)};
  }
  /// Null unless the call would block, a recent one had its signature, and the buffers suit that.
  const PlanCache::Entry* repeats(const Repetition& call) const;
  template <class Asked>
  void run(const PlanCache::Entry& entry, const Memory& memory, Asked asked);
  void finish(const Request& request, const PlanCache::Entry& entry, size_t chunksDone);
  Binding bind(const Request& request, const PlanCache::Entry& entry) const;
  void placeOnDevice(const Request& request, ProgramBuilder::Entry& entry);
  bool registered(const std::byte* data, size_t bytes) const;

  std::shared_ptr<Failure> failure_;
  ForkGuard forks_{*failure_};
  std::shared_ptr<Control> control_;
  std::shared_ptr<Device> device_;
  std::shared_ptr<void> defaultStream_;
  Settings settings_;
  bool isHost_;
  Natives natives_;
  Job job_;
  std::shared_ptr<BlackBox> box_;
  StagingMemory memory_;
  ShmHost shm_;
  std::unique_ptr<Network> network_;
  std::list<Registration> registrations_;
  Channels channels_;
  PlanCache plans_;
  std::vector<std::unique_ptr<Lane>> lanes_;
  OperationPool operations_;
  Device::Stream ownStream_;
  Engine engine_;
  Proxy proxy_;

  std::once_flag released_;
  std::future<void> nativeAbort_;
  std::atomic<bool> issuing_ = false;  ///< Its fall, like that of the next, publishes a thread's last use of us.
  std::atomic<int> waiters_ = 0;
};

}  // namespace hetccl
