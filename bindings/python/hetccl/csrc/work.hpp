#pragma once

#include "base/backoff.hpp"
#include "operation.hpp"

namespace hetccl::pytorch {

/// What every Work of ours has: the operation, whose buffers it keeps alive.
class OperationWork : public c10d::Work {
public:
  explicit OperationWork(Operation operation)
      : c10d::Work(operation.rank(), operation.request().type,
                   operation.profiledInputs ? operation.request().title : nullptr, operation.profiledInputs),
        operation_(std::move(operation)) {}

  const Operation& operation() const { return operation_; }
  Tensors result() override { return operation_.results(); }

  int sourceRank() const override {
    return opType_ == c10d::OpType::RECV ? operation_.request().peer : c10d::Work::sourceRank();
  }

protected:
  /// A Future orders streams only on the devices that it is told about.
  c10::intrusive_ptr<c10::ivalue::Future> makeFuture() const {
    std::vector<c10::Device> devices;
    for (const Tensor& tensor : operation_.results()) {
      if (!tensor.is_cpu()) devices.push_back(tensor.device());
    }
    return c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors(), std::move(devices));
  }

  /// False if the work is not complete in time.
  bool pollFor(milliseconds patience) {
    const auto deadline = Clock::now() + patience;
    for (Backoff backoff; !isCompleted(); backoff.pause()) {
      if (Clock::now() >= deadline) return false;
    }
    return true;
  }

  std::string lateBy(milliseconds patience) const {
    return c10::str(operation_.request().title, " hit its timeout of ", patience.count(), " ms on rank ", rank_);
  }

private:
  Operation operation_;
};

}  // namespace hetccl::pytorch
