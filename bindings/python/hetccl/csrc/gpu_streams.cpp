#include "gpu_streams.hpp"

#include <c10/core/StreamGuard.h>

#include <atomic>

namespace hetccl::pytorch {
namespace {

class StreamWork : public OperationWork {
public:
  /// The current stream must be the one that holds the operation. `origin` is the caller's.
  StreamWork(Operation enqueued, std::shared_ptr<Communicator> communicator, c10::Stream origin)
      : OperationWork(std::move(enqueued)),
        communicator_(std::move(communicator)),
        runtime_(origin.device_type()),
        origin_(origin),
        stream_(currentStream()),
        end_(origin.device_type()),
        future_(makeFuture()) {
    end_.record(stream_);
    future_->markCompleted(operation().results());
    finish();
  }

  /// The allocator reuses memory in the order of the origin's stream. Only if that stream never came to wait for ours
  /// must it be told about ours, which delays the reuse.
  ~StreamWork() override {
    if (joined_ || stream_ == origin_) return;
    for (const Tensor& buffer : operation().buffers()) {
      if (buffer.device() == stream_.device()) runtime_.recordDataPtrOnStream(buffer.storage().data_ptr(), stream_);
    }
  }

  bool isCompleted() override { return end_.query() || !isSuccess(); }
  bool isSuccess() const override { return !communicator_->failure(); }
  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override { return future_; }
  void blockCurrentStream() override { join(); }
  void synchronize() override { join(); }

  bool wait(milliseconds timeout) override {
    join();
    if (timeout != kNoTimeout && !pollFor(timeout)) raise(lateBy(timeout));
    if (!isSuccess()) communicator_->check();
    return true;
  }

private:
  c10::Stream currentStream() const { return runtime_.getStream(origin_.device()); }

  void join() {
    const c10::Stream current = currentStream();
    end_.block(current);
    if (current == origin_) joined_ = true;
  }

  std::shared_ptr<Communicator> communicator_;
  c10::impl::VirtualGuardImpl runtime_;
  c10::Stream origin_;
  c10::Stream stream_;
  c10::Event end_;
  c10::intrusive_ptr<c10::ivalue::Future> future_;
  std::atomic<bool> joined_ = false;  ///< Orders nothing: any thread may set it, and only the destructor reads it.
};

}  // namespace

c10::Stream GpuStreams::streamOf(Lane lane) {
  const std::lock_guard lock(mutex_);
  auto found = streams_.find(lane);
  if (found == streams_.end()) found = streams_.emplace(lane, runtime_.getStreamFromGlobalPool(device_, true)).first;
  return found->second;
}

WorkPtr GpuStreams::submit(Operation operation) {
  const bool async = operation.request().async;
  const c10::Stream origin = runtime_.getStream(device_);
  const c10::Stream stream = async ? streamOf(operation.request().lane()) : origin;
  if (stream != origin) {
    c10::Event inputsReady(device_.type());
    inputsReady.record(origin);
    inputsReady.block(stream);
  }
  const c10::StreamGuard guard(stream);
  communicator_->issue(operation.calls(), stream.native_handle());
  watchdog_.watch(stream);
  operation.runSteps();
  if (!async && !operation.profiledInputs) return {};
  return c10::make_intrusive<StreamWork>(std::move(operation), communicator_, origin);
}

void GpuStreams::awaitCurrentStream() {
  const c10::Stream stream = runtime_.getStream(device_);
  for (Backoff backoff; !stream.query(); backoff.pause()) communicator_->check();
}

}  // namespace hetccl::pytorch
