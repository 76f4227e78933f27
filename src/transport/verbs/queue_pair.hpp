#pragma once

#include "transport/credit/poll_set.hpp"
#include "transport/verbs/port.hpp"

namespace hetccl::net {

/// A reliable connection with a completion queue of its own, so that an idle one is never looked at.
class QueuePair {
public:
  static constexpr uint32_t depth = 64;  ///< Of both the send queue and the receive queue.
  static constexpr uint32_t inlineBytes = 96;

  /// `access` is what the other end may do to our registered memory.
  QueuePair(const Port& port, unsigned access);
  QueuePair(const QueuePair&) = delete;
  QueuePair& operator=(const QueuePair&) = delete;

  QueuePairAddress address() const { return port_.address(pair_->qp_num); }
  void connect(const QueuePairAddress& remote);

  /// Every request is signalled. An empty `memory` is left out.
  void send(ibv_send_wr request, ibv_sge memory);
  void receive(uint64_t id, ibv_sge memory);
  std::span<const ibv_wc> poll(std::span<ibv_wc> completions);

  /// Makes the set's wait end at the next completion.
  void watch(PollSet& set);

  /// Names a failed completion's status, and the port's state if that is to blame.
  std::string explain(const ibv_wc& completion) const;

private:
  void modify(ibv_qp_attr attributes, int mask, std::string_view what);

  const Port& port_;
  Owned<ibv_cq, ibv_destroy_cq> completions_;
  Owned<ibv_qp, ibv_destroy_qp> pair_;
  bool armed_ = false;
  short ready_ = 0;
};

}  // namespace hetccl::net
