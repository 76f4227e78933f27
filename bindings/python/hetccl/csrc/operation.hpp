#pragma once

#include <torch/csrc/distributed/c10d/Types.hpp>
#include <torch/csrc/distributed/c10d/Work.hpp>

#include "communicator.hpp"

namespace hetccl::pytorch {

using at::Tensor;
using Tensors = std::vector<Tensor>;
using WorkPtr = c10::intrusive_ptr<c10d::Work>;

/// Operations of one lane finish in order, and never wait for another lane's.
using Lane = int;
constexpr Lane collectiveLane = 0;

/// What kind of call PyTorch made.
struct Request {
  c10d::OpType type;
  const char* title;  ///< For the profiler.
  bool async = true;
  milliseconds timeout = c10d::kUnsetTimeout;
  int peer = -1;  ///< Of a send or a receive.

  Lane lane() const { return peer < 0 ? collectiveLane : 1 + 2 * peer + (type == c10d::OpType::RECV ? 1 : 0); }
};

/// What an operation needs to know of its process group.
struct Group {
  int rank;
  int size;
  std::optional<c10::Device> device;  ///< This rank's, if PyTorch knows it.
  bool onlyHosts;                     ///< No rank has a device.
};

/// One request, translated: the C calls, the dense buffers that they use, and the copies that must follow them.
///
/// All buffers lie in one place: on the rank's device if the first tensor does, else in host memory. A tensor that is
/// elsewhere or has gaps is given a stand-in.
class Operation {
public:
  Operation(const Request& request, const Group& group) : request_(request), group_(group) {}

  // ---- While it is put together. Each of these gives a dense buffer that lives as long as the operation. ----

  Tensor read(const Tensor& tensor);
  /// The same, but clear of `output`, unless it lies exactly `inPlaceAt` bytes after its start.
  Tensor readBeside(const Tensor& tensor, const Tensor& output, std::optional<ptrdiff_t> inPlaceAt);
  /// Likewise, for an input that is a buffer already.
  Tensor keepApart(const Tensor& input, const Tensor& output, std::optional<ptrdiff_t> inPlaceAt);
  Tensor write(const Tensor& tensor);
  Tensor update(const Tensor& tensor);
  /// The parts, which must be of one type, end to end.
  Tensor readAll(at::TensorList parts);
  Tensor writeAll(at::TensorList parts);
  Tensor updateAll(at::TensorList parts);
  Tensor scratch(int64_t elements, at::ScalarType type);

  void call(Call collective) {
    calls_.push_back(std::move(collective));
    ++collectives_;
  }
  void transfer(Call sendOrReceive) { calls_.push_back(std::move(sendOrReceive)); }
  /// Steps run once the calls have ended, the last added first: so a step may fill a buffer from `write`.
  void afterwards(std::function<void()> step) { steps_.push_back(std::move(step)); }
  /// For a result that is not passed to `write`.
  void addResult(const Tensor& tensor) { results_.push_back(tensor); }

  const Group& group() const { return group_; }
  int rank() const { return group_.rank; }
  int size() const { return group_.size; }

  // ---- While it runs ----

  const Request& request() const { return request_; }
  c10::Device place() const { return place_.value_or(c10::kCPU); }
  bool onDevice() const { return place_.has_value() && place_ == group_.device; }
  std::span<const Call> calls() const { return calls_; }
  /// How many of the calls are collectives. Every rank makes the same number, however it batches them.
  size_t collectives() const { return collectives_; }
  const Tensors& buffers() const { return buffers_; }
  const Tensors& results() const { return results_; }
  bool hasSteps() const { return !steps_.empty(); }
  void runSteps() const;

  /// What the profiler is shown.
  std::optional<Tensors> profiledInputs;

private:
  /// Whether `tensor` needs no stand-in. The first tensor decides the place.
  bool isUsable(const Tensor& tensor);
  /// One view of all parts, if they already lie end to end.
  std::optional<Tensor> join(at::TensorList parts);
  Tensor stage(at::TensorList parts, bool copyIn, bool copyOut);

  Request request_;
  Group group_;
  std::optional<c10::Device> place_;
  Tensors buffers_;
  Tensors results_;
  std::vector<Call> calls_;
  size_t collectives_ = 0;
  std::vector<std::function<void()>> steps_;
};

/// Our copies are no part of the model: autograd must neither record nor refuse them.
using BelowAutograd = at::AutoDispatchBelowADInplaceOrView;

}  // namespace hetccl::pytorch
