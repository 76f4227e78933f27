#pragma once

#include "base/mapping.hpp"
#include "transport/credit/outbox.hpp"
#include "transport/verbs/queue_pair.hpp"

namespace hetccl::net {

/// A queue pair that never sends unless the other end has a receive request waiting. Each message uses one up, and its
/// immediate value returns those that we have posted again. The last one is kept for a message that only returns them,
/// so the two ends can never both be out.
class VerbsLane {
public:
  static constexpr uint32_t tagMask = (1 << 24) - 1;

  class Listener {
  public:
    virtual void onMessage(std::span<const std::byte> message) = 0;
    virtual void onWritten(size_t port, uint32_t tag, size_t bytes) = 0;
    virtual void onWriteDone(const Outbox::Slice& slice) = 0;
    virtual void onFailure(std::string cause) = 0;

  protected:
    ~Listener() = default;
  };

  /// A lane for writes alone has messages of 0 bytes.
  VerbsLane(Listener& listener, const Port& port, size_t portIndex, size_t messageBytes);

  QueuePair& pair() { return pair_; }
  bool canSend() const { return peerReceives_ > 1 && hasRoom(); }
  /// Whether the peer has acknowledged everything, or never will.
  bool quiet() const { return failed_ || sends_.empty(); }

  /// Where to compose the next message.
  std::span<std::byte> draft() const { return buffer(QueuePair::depth + sendCount_ % QueuePair::depth); }
  void sendDraft(size_t bytes);
  void write(const Outbox::Slice& slice, uint32_t localKey, uint64_t address, uint32_t remoteKey, uint32_t tag);

  /// Tells the listener what has completed, and says whether anything has.
  bool poll();
  /// The peer has left, having received everything before `offset`; its acknowledgements may have been lost.
  void confirmUpTo(Offset offset);

private:
  bool hasRoom() const { return !failed_ && sends_.size() < QueuePair::depth; }
  std::span<std::byte> buffer(size_t index) const { return buffers_.bytes().subspan(index * bytes_, bytes_); }
  ibv_sge entry(std::span<std::byte> memory) const;
  void post(ibv_send_wr request, ibv_sge memory, uint32_t tag, const std::optional<Outbox::Slice>& slice);
  void complete(const ibv_wc& completion);

  Listener& listener_;
  size_t portIndex_;
  size_t bytes_;
  Mapping buffers_;  // Those for receiving, then those for sending.
  MemoryRegion region_;
  QueuePair pair_;
  Fifo<std::optional<Outbox::Slice>> sends_;  // Not acknowledged yet. Writes have a slice.
  uint64_t sendCount_ = 0;
  uint32_t peerReceives_ = QueuePair::depth;
  uint32_t owed_ = 0;
  bool failed_ = false;
};

}  // namespace hetccl::net
