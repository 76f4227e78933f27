#pragma once

#include <ATen/record_function.h>

#include <atomic>
#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "any_source.hpp"
#include "arrivals.hpp"
#include "generic/queues.hpp"
#include "gpu_streams.hpp"

namespace hetccl::pytorch {

/// A rank's device, as hetccl/_placement.py chooses it.
struct Placement {
  std::string setting;                ///< The value of HETCCL_DEVICE.
  std::optional<c10::Device> device;  ///< Where its tensors lie, if PyTorch knows the device.
  std::optional<Vendor> generic;      ///< Set if it is driven through PyTorch instead of a plugin.
  bool exitOnError = true;
};

/// One rank of a process group. The collectives are in collectives.cpp, sends and receives in point_to_point.cpp.
class Backend : public c10d::Backend {
public:
  /// Returns once all ranks have called it.
  static c10::intrusive_ptr<Backend> create(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
                                            const Placement& placement, milliseconds timeout);
  /// For the end of the process, while Python still runs: closes every group, without waiting long for any peer.
  static void closeAll();

  Backend(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size, Placement placement, milliseconds timeout);
  ~Backend() override;  // NOLINT(bugprone-exception-escape)

  WorkPtr broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) override;
  WorkPtr allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) override;
  WorkPtr allreduce_sparse(Tensors& tensors, const c10d::AllreduceOptions& options) override;
  WorkPtr allreduce_coalesced(Tensors& tensors, const c10d::AllreduceCoalescedOptions& options) override;
  WorkPtr reduce(Tensors& tensors, const c10d::ReduceOptions& options) override;
  WorkPtr allgather(std::vector<Tensors>& outputs, Tensors& inputs, const c10d::AllgatherOptions& options) override;
  WorkPtr _allgather_base(Tensor& output, Tensor& input, const c10d::AllgatherOptions& options) override;
  WorkPtr allgather_coalesced(std::vector<Tensors>& outputs, Tensors& inputs,
                              const c10d::AllgatherOptions& options) override;
  WorkPtr allgather_into_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                          const c10d::AllgatherOptions& options) override;
  WorkPtr gather(std::vector<Tensors>& outputs, Tensors& inputs, const c10d::GatherOptions& options) override;
  // Older versions of PyTorch lack it.
  // NOLINTNEXTLINE(modernize-use-override,clang-diagnostic-inconsistent-missing-override)
  WorkPtr gather_into_tensor(Tensor& output, Tensor& input, const c10d::GatherOptions& options);
  WorkPtr scatter(Tensors& outputs, std::vector<Tensors>& inputs, const c10d::ScatterOptions& options) override;
  WorkPtr reduce_scatter(Tensors& outputs, std::vector<Tensors>& inputs,
                         const c10d::ReduceScatterOptions& options) override;
  WorkPtr _reduce_scatter_base(Tensor& output, Tensor& input, const c10d::ReduceScatterOptions& options) override;
  WorkPtr reduce_scatter_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                          const c10d::ReduceScatterOptions& options) override;
  WorkPtr alltoall_base(Tensor& output, Tensor& input, std::vector<int64_t>& outputRows,
                        std::vector<int64_t>& inputRows, const c10d::AllToAllOptions& options) override;
  WorkPtr alltoall(Tensors& outputs, Tensors& inputs, const c10d::AllToAllOptions& options) override;
  WorkPtr barrier(const c10d::BarrierOptions& options) override;
  void monitoredBarrier(const c10d::BarrierOptions& options, bool waitAllRanks) override;

  WorkPtr send(Tensors& tensors, int peer, int tag) override;
  WorkPtr recv(Tensors& tensors, int peer, int tag) override;
  WorkPtr recvAnysource(Tensors& tensors, int tag) override;

  bool supportsCoalescing() const override { return true; }
  void startCoalescing() override;
  WorkPtr endCoalescing() override;

  bool supportsSplitting() const override { return true; }
  c10::intrusive_ptr<c10d::Backend> split(const c10::intrusive_ptr<c10d::Store>& store, const std::vector<int>& ranks,
                                          const c10::intrusive_ptr<Options>& options) override;

  const std::string getBackendName() const override { return "hetccl"; }
  c10::intrusive_ptr<Options> getBackendOptions() override { return c10::make_intrusive<Options>("hetccl", timeout_); }
  void setSequenceNumberForGroup() override {}
  uint64_t getSequenceNumberForGroup() override { return collectives_; }
  c10d::ErrorType getError() override;
  void shutdown() override { close(std::nullopt); }
  void abort() override;

  const std::string& device() const { return placement_.setting; }

private:
  /// Has `build` fill an operation, and submits it, unless it is part of a batch. A synchronous call needs no Work.
  template <class Build>
  WorkPtr run(const Request& request, at::TensorList inputs, Build&& build);
  Operation begin(const Request& request, at::TensorList inputs) const;
  WorkPtr submit(Operation operation);
  bool runsOnCaller(const Operation& operation);
  WorkPtr receive(const Tensor& tensor, int peer, int tag);

  int checkedRank(int64_t rank) const;
  /// Waits for what is pending, or aborts if that takes longer than `patience`.
  void close(std::optional<milliseconds> patience);
  bool finishPending(std::optional<milliseconds> patience);

  Placement placement_;
  milliseconds timeout_;
  c10::intrusive_ptr<c10d::Store> store_;  ///< With a prefix that no other group has had.
  Arrivals arrivals_;
  /// Nothing after it may need the store, whose host is free to leave once the ranks have met.
  std::shared_ptr<Communicator> communicator_;
  bool onlyHosts_;
  std::shared_ptr<PendingWorks> pending_;
  std::optional<GpuStreams> gpu_;         ///< A rank with a PyTorch device has this ...
  std::optional<GenericQueues> generic_;  ///< ... or this.
  AnySource anySource_;
  std::atomic<uint64_t> collectives_ = 0;  ///< A statistic: it orders nothing.
  std::atomic<bool> closed_ = false;       ///< Orders nothing: the communicator guards itself.

  /// The thread that is between startCoalescing and endCoalescing. Taking it hands over `batch_`.
  std::atomic<std::thread::id> batcher_;
  std::optional<Operation> batch_;

  std::string lastSplitName_;
  c10::weak_intrusive_ptr<c10d::Backend> lastSplit_{c10::intrusive_ptr<c10d::Backend>()};
};

template <class Build>
WorkPtr Backend::run(const Request& request, at::TensorList inputs, Build&& build) {
  const BelowAutograd guard;
  if (batcher_ != std::this_thread::get_id()) {
    Operation operation = begin(request, inputs);
    build(operation);
    return submit(std::move(operation));
  }
  try {
    build(*batch_);
    return {};
  } catch (...) {
    // PyTorch will not end the batch now, and an open one would swallow all later calls.
    batch_.reset();
    batcher_ = std::thread::id();
    throw;
  }
}

}  // namespace hetccl::pytorch
