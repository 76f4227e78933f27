#pragma once

#include "base/mapping.hpp"
#include "transport/verbs/queue_pair.hpp"

namespace hetccl::net {

/// A completion in host memory can overtake the data on its way to a device. A PCIe read cannot overtake writes, so
/// once the NIC has read a byte back from the device, all that it wrote there before is visible.
class Flusher {
public:
  explicit Flusher(const Port& port)
      : sinkRegion_(port.registerMemory(sink_.bytes(), IBV_ACCESS_LOCAL_WRITE)), pair_(port, IBV_ACCESS_REMOTE_READ) {
    pair_.connect(pair_.address());
  }

  /// Returns the number to pass to flushed(). The byte must stay registered until then.
  uint64_t request(const std::byte* deviceByte, uint32_t key) {
    read_.wr.rdma = {reinterpret_cast<uintptr_t>(deviceByte), key};
    return ++requested_;
  }

  /// One read is under way at a time, and serves every request that was made before it.
  bool flushed(uint64_t number) {
    ibv_wc completion{};
    if (started_ > done_ && !pair_.poll({&completion, 1}).empty()) {
      if (completion.status != IBV_WC_SUCCESS) {
        throw Error(hetcclSystemError, "flushing device memory: {}", pair_.explain(completion));
      }
      done_ = started_;
    }
    if (started_ == done_ && requested_ > started_) {
      started_ = requested_;
      read_.opcode = IBV_WR_RDMA_READ;
      pair_.send(read_, {reinterpret_cast<uintptr_t>(sink_.data()), 1, sinkRegion_->lkey});
    }
    return done_ >= number;
  }

private:
  Mapping sink_{1};
  MemoryRegion sinkRegion_;
  QueuePair pair_;
  ibv_send_wr read_{};
  uint64_t requested_ = 0;
  uint64_t started_ = 0;
  uint64_t done_ = 0;
};

}  // namespace hetccl::net
