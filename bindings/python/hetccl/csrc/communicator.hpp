#pragma once

#include <hetccl/hetccl.h>
#include <unistd.h>

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string>
#include <torch/csrc/distributed/c10d/Store.hpp>
#include <vector>

namespace hetccl::pytorch {

using std::chrono::milliseconds;

/// One call of the C API, with everything bound but the communicator and the stream.
using Call = std::function<hetcclResult_t(hetcclComm_t, hetcclStream_t)>;

/// Throws PyTorch's DistBackendError.
[[noreturn]] void raise(const std::string& cause);

/// In a catch block: the exception's message, without PyTorch's backtrace.
std::string currentCause();

/// A hetcclComm_t that any thread may use or close at any time. Errors are thrown.
class Communicator {
public:
  /// Meets the other ranks through `store`. `device` is a value of HETCCL_DEVICE.
  Communicator(c10d::Store& store, int rank, int size, const std::string& device, milliseconds timeout);
  ~Communicator() { abort("the process group was destroyed"); }

  bool isHost() const { return host_; }
  int hostRanks();
  int peersInSharedMemory();
  /// A forked child must leave its parent's communicator alone.
  bool isInherited() const { return getpid() != owner_; }

  /// Issues the calls as one group.
  void issue(std::span<const Call> calls, hetcclStream_t stream);

  hetcclStream_t borrowQueue();
  void returnQueue(hetcclStream_t queue);
  bool isIdle(hetcclStream_t queue);
  /// For host ranks only: on others it would release held streams before `beforeRelease` has had its say.
  void synchronize(hetcclStream_t queue);

  /// Why the communicator has failed or was aborted, if so. It releases no stream.
  std::optional<std::string> failure();
  /// Throws if the communicator has failed or is closed.
  void check();
  /// `hook` is given the cause before an error releases the streams that it holds. Set it before the first call.
  void beforeRelease(std::function<void(const std::string&)> hook) { beforeRelease_ = std::move(hook); }

  /// Fails the communicator on every rank for a cause that the library cannot see. Never blocks.
  void fail(const std::string& cause);
  /// Waits for pending operations.
  void destroy();
  /// Fails pending operations on every rank. Later calls give `reason`.
  void abort(const std::string& reason);

private:
  /// Runs `function` on the communicator, and returns hetcclSuccess or hetcclInProgress.
  template <class Function>
  hetcclResult_t use(Function&& function);
  int countInReport(const char* topic, const char* field);
  std::string lastError();
  /// The caller holds lifetime_ alone.
  void close(hetcclResult_t (*closer)(hetcclComm_t), const std::string& reason);

  std::shared_mutex lifetime_;  ///< Shared by those who use comm_, and held alone to free it.
  hetcclComm_t comm_ = nullptr;
  std::string closedBecause_;
  bool aborted_ = false;
  const bool host_;
  const pid_t owner_ = getpid();
  std::function<void(const std::string&)> beforeRelease_;

  std::mutex causeMutex_;
  std::optional<std::string> ownCause_;  ///< From `fail`.

  std::mutex issuing_;
  std::mutex queuesMutex_;
  std::vector<hetcclStream_t> queues_;
  std::vector<hetcclStream_t> spareQueues_;
};

}  // namespace hetccl::pytorch
