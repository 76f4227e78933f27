#pragma once

#include "base/fifo.hpp"
#include "runtime/slot_pool.hpp"

namespace hetccl {

/// The channel side of a sequence of steps. For each chunk in serial order: `ready`, then Task::resolve with this as
/// its slots, and once the work is done, `commit`. Commits may trail behind, in the same order.
class Exchange {
public:
  Exchange(Channels& channels, Traffic traffic)
      : channels_(channels), traffic_(traffic), shm_(channels.shm.channels(traffic)) {}

  void start(const Binding& binding, const Cursor& first, const Pools& pools) {
    binding_ = &binding;
    if (channels_.network == nullptr) return;
    granting_ = first;
    sendSlots_ = SlotPool(pools.send);
    receiveSlots_ = SlotPool(pools.receive);
  }

  /// Posts the network receives of the coming steps, up to those of loop `last`, as far as there are slots for them.
  void grant(const Loop* last) {
    if (channels_.network != nullptr) postReceives(last);
  }

  /// Whether every input has arrived and every output has room. It looks at all inputs, so that a peer's mistake is
  /// found even while another peer is missing.
  [[gnu::always_inline]] bool ready(const Cursor& cursor) {
    const size_t bytes = cursor.bytes();
    const Step& step = cursor.step();
    bool all = true;
    bool networked = false;
    for (const Operand& operand : step.inputs) {
      if (operand.local()) continue;
      if (const ShmChannel* shm = channel(operand)) {
        all &= arrived(*shm, step, operand, bytes);
      } else {
        networked = true;
      }
    }
    if (!all) trail_.lacksData();
    for (const Operand& operand : step.outputs) {
      if (operand.local()) continue;
      if (ShmChannel* shm = channel(operand)) {
        all = all && shm->canReserve(binding_->signature.sequence(), bytes);
      } else {
        networked = true;
      }
    }
    return trail_.ready(all && (!networked || linksReady(cursor)), binding_->signature);
  }

  [[gnu::always_inline]] std::byte* incoming(const Cursor& cursor, const Operand& operand) {
    ShmChannel* shm = channel(operand);
    return shm != nullptr ? shm->take(cursor.bytes()) : receives_[taken_++].data;
  }

  /// Null if the link sends straight from the user's buffer.
  [[gnu::always_inline]] std::byte* outgoing(const Cursor& cursor, const Operand& operand) {
    ShmChannel* shm = channel(operand);
    return shm != nullptr ? shm->reserve(cursor.bytes()) : reserveSend(cursor, operand);
  }

  [[gnu::always_inline]] void commit(const Cursor& cursor) {
    const size_t bytes = cursor.bytes();
    const Step& step = cursor.step();
    if (trail_) trail_.worked(bytes, bytes > 0 && !step.inputs.empty() && binding_->computes(step));
    for (const Operand& operand : step.inputs) {
      if (operand.local()) continue;
      if (ShmChannel* shm = channel(operand)) {
        shm->release();
        count(*shm, bytes);
      } else {
        receives_.pop();
        channels_.counters.posted -= bytes;
        --taken_;
      }
    }
    for (const Operand& operand : step.outputs) {
      if (operand.local()) continue;
      if (ShmChannel* shm = channel(operand)) {
        shm->publish(binding_->signatureOf(step), bytes);
        count(*shm, bytes);
      } else {
        postSend(cursor);
      }
    }
  }

  /// Whether the network has let go of all that was committed.
  bool flushed() { return sends_.empty() || retireSends(); }

  /// Adds the peers for which the chunk, unless the cursor is done, or an earlier send is waiting.
  void listAwaited(const Cursor& cursor, std::vector<Rank>& peers);

private:
  struct Posted {
    Link* link;
    Rank peer;
    std::byte* data;
    uint64_t position;  ///< Of its slot.
    uint64_t ticket;
  };

  ShmChannel* channel(const Operand& operand) const { return shm_[operand.peer]; }
  bool overNetwork(const Operand& operand) const { return !operand.local() && channel(operand) == nullptr; }

  [[gnu::always_inline]] bool arrived(const ShmChannel& shm, const Step& step, const Operand& operand,
                                      size_t bytes) const {
    const ShmMessage* message = shm.peek(bytes);
    if (message == nullptr) return false;
    if (message->signature != binding_->signatureOf(step) || !shm.holds(*message, bytes)) [[unlikely]] {
      reject(*message, step, operand.peer);
    }
    return true;
  }
  [[noreturn]] void reject(const ShmMessage& message, const Step& step, Rank peer) const;

  void count(const ShmChannel& shm, size_t bytes) {
    (shm.onDevice() ? channels_.counters.deviceStaged : channels_.counters.hostStaged).add(bytes);
  }

  /// Whether each of the operands that is on the network would get a slot.
  bool haveSlots(std::span<const Operand> operands, size_t bytes, SlotCursor slots, Fifo<Posted>& held) const;
  /// Adds its bytes to the counters.
  Posted counted(Rank peer, Link& link, SlotPool::Placed placed, size_t bytes);
  void postReceives(const Loop* last);
  bool linksReady(const Cursor& cursor);
  std::byte* reserveSend(const Cursor& cursor, const Operand& operand);
  void postSend(const Cursor& cursor);
  bool retireSends();

  Channels& channels_;
  Traffic traffic_;
  ShmChannel* const* shm_;
  const Binding* binding_ = nullptr;

  Cursor granting_;
  SlotPool sendSlots_;
  SlotPool receiveSlots_;
  Fifo<Posted> receives_;  ///< The first `taken_` are in use by a step.
  Fifo<Posted> sends_;     ///< The first `posted_` are with their links.
  size_t taken_ = 0;
  size_t posted_ = 0;
  Trail trail_{channels_.tracer};
};

}  // namespace hetccl
