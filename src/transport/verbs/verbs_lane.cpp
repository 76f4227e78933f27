#include "transport/verbs/verbs_lane.hpp"

#include <arpa/inet.h>

#include <array>

namespace hetccl::net {

VerbsLane::VerbsLane(Listener& listener, const Port& port, size_t portIndex, size_t messageBytes)
    : listener_(listener),
      portIndex_(portIndex),
      bytes_(messageBytes),
      buffers_(2 * QueuePair::depth * messageBytes),
      region_(messageBytes > 0 ? port.registerMemory(buffers_.bytes(), IBV_ACCESS_LOCAL_WRITE) : nullptr),
      pair_(port, messageBytes > 0 ? 0 : IBV_ACCESS_REMOTE_WRITE) {
  for (size_t index = 0; index < QueuePair::depth; ++index) pair_.receive(index, entry(buffer(index)));
}

ibv_sge VerbsLane::entry(std::span<std::byte> memory) const {
  return {reinterpret_cast<uintptr_t>(memory.data()), static_cast<uint32_t>(memory.size()),
          region_ ? region_->lkey : 0};
}

void VerbsLane::sendDraft(size_t bytes) {
  ibv_send_wr request{};
  request.opcode = IBV_WR_SEND_WITH_IMM;
  request.send_flags = bytes > 0 && bytes <= QueuePair::inlineBytes ? IBV_SEND_INLINE : 0;
  post(request, entry(draft().first(bytes)), 0, std::nullopt);
}

void VerbsLane::write(const Outbox::Slice& slice, uint32_t localKey, uint64_t address, uint32_t remoteKey,
                      uint32_t tag) {
  ibv_send_wr request{};
  request.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
  request.wr.rdma = {address, remoteKey};
  post(request, {reinterpret_cast<uintptr_t>(slice.data), static_cast<uint32_t>(slice.bytes), localKey}, tag, slice);
}

void VerbsLane::post(ibv_send_wr request, ibv_sge memory, uint32_t tag, const std::optional<Outbox::Slice>& slice) {
  const uint32_t immediate = std::exchange(owed_, 0) << 24 | (tag & tagMask);
  request.imm_data = htonl(immediate);
  pair_.send(request, memory);
  sends_.push(slice);
  ++sendCount_;
  --peerReceives_;
}

bool VerbsLane::poll() {
  std::array<ibv_wc, 16> storage;
  const auto completions = pair_.poll(storage);
  for (const ibv_wc& completion : completions) complete(completion);
  if (owed_ >= QueuePair::depth / 2 && peerReceives_ > 0 && hasRoom()) sendDraft(0);
  return !completions.empty();
}

void VerbsLane::complete(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) {
    // The rest of the queue is flushed behind the first failure, which alone has the cause.
    if (!std::exchange(failed_, true)) listener_.onFailure(pair_.explain(completion));
    return;
  }
  if ((completion.opcode & IBV_WC_RECV) == 0) {
    if (sends_.front()) listener_.onWriteDone(*sends_.front());
    sends_.pop();
    return;
  }
  const uint32_t immediate = ntohl(completion.imm_data);
  peerReceives_ += immediate >> 24;
  if (completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
    listener_.onWritten(portIndex_, immediate & tagMask, completion.byte_len);
  } else if (completion.byte_len > 0) {
    listener_.onMessage(buffer(completion.wr_id).first(completion.byte_len));
  }
  if (failed_) return;
  pair_.receive(completion.wr_id, entry(buffer(completion.wr_id)));
  ++owed_;
}

void VerbsLane::confirmUpTo(Offset offset) {
  for (size_t i = 0; i < sends_.size(); ++i) {
    auto& slice = sends_[i];
    if (slice && slice->offset + slice->bytes <= offset) listener_.onWriteDone(*std::exchange(slice, std::nullopt));
  }
}

}  // namespace hetccl::net
