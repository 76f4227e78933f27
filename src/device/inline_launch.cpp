#include "device/inline_launch.hpp"

#include "base/backoff.hpp"
#include "device/program.hpp"

namespace hetccl {
namespace {

/// A lane that this thread feeds to a stream, without ever waiting.
class InlineLane {
public:
  InlineLane(Device& device, const hetcclLane& lane, hetcclStream_t stream)
      : device_(device), left_(commandsOf(lane)), stream_(stream) {}

  bool ended() const { return left_.empty() && !draining_; }

  /// Says whether anything happened.
  bool advance() {
    if (draining_) {
      if (!device_.idle(stream_)) return false;
      lowerFlag(toLower_);
      draining_ = false;
      return true;
    }
    if (left_.empty() || !mayStart(left_.front())) return false;
    const size_t enqueued = enqueue(left_.front());
    toLower_ = left_[enqueued - 1].lower;
    left_ = left_.subspan(enqueued);
    draining_ = toLower_ || left_.empty();
    return true;
  }

private:
  /// Returns how many commands it took.
  size_t enqueue(const hetcclCommand& command) {
    const hetcclWork& work = command.work;
    switch (command.kind) {
      case hetcclCommandNothing: break;
      case hetcclCommandCopy:
        for (void* output : std::span(work.outputs, work.outputCount))
          device_.copy(output, work.inputs[0], work.count, stream_);
        break;
      case hetcclCommandRows:
      case hetcclCommandReduce: throw Error(hetcclInternalError, "{} can only copy", device_.name());
      case hetcclCommandNative: {
        const auto calls = nativeGroup(left_);
        device_.check(device_.plugin().nativeRun(device_.handle(), calls.data(), calls.size(), stream_),
                      "calling the vendor's library");
        return calls.size();
      }
    }
    return 1;
  }

  Device& device_;
  std::span<const hetcclCommand> left_;
  hetcclStream_t stream_;
  bool draining_ = false;
  uint32_t* toLower_ = nullptr;
};

}  // namespace

void launchInline(Device& device, const hetcclProgram& program, hetcclStream_t stream) {
  Backoff backoff;
  device.drain(stream);

  // A native call waits for its peers inside its stream, so each lane needs one of its own.
  std::vector<Device::Stream> streams;
  std::vector<InlineLane> lanes;
  for (const hetcclLane& lane : lanesOf(program))
    lanes.emplace_back(device, lane, lanes.empty() ? stream : streams.emplace_back(device.ownedStream()).get());

  for (bool ended = false; !ended;) {
    ended = true;
    bool advanced = false;
    for (InlineLane& lane : lanes) {
      advanced |= lane.advance();
      ended &= lane.ended();
    }
    advanced ? backoff.reset() : backoff.pause();
  }
}

}  // namespace hetccl
