#include "transport/verbs/queue_pair.hpp"

#include <utility>

namespace hetccl::net {
namespace {

constexpr uint8_t ackTimeout = 17;  // 4.096 us * 2^17 = 0.54 s for each of 8 tries.
constexpr uint8_t mostRetries = 7;

}  // namespace

QueuePair::QueuePair(const Port& port, unsigned access) : port_(port) {
  completions_.reset(ibv_create_cq(port.domain()->context, 2 * depth, this, port.events(), 0));
  if (!completions_) throw port.error("making a completion queue", errno);

  ibv_qp_init_attr shape{};
  shape.send_cq = shape.recv_cq = completions_.get();
  shape.cap = {depth, depth, 1, 1, inlineBytes};
  shape.qp_type = IBV_QPT_RC;
  shape.sq_sig_all = 1;
  pair_.reset(ibv_create_qp(port.domain(), &shape));
  if (!pair_) throw port.error("making a queue pair", errno);

  ibv_qp_attr init{};
  init.qp_state = IBV_QPS_INIT;
  init.port_num = port.number();
  init.qp_access_flags = access;
  modify(init, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, "preparing a queue pair");
}

void QueuePair::modify(ibv_qp_attr attributes, int mask, std::string_view what) {
  if (const int code = ibv_modify_qp(pair_.get(), &attributes, IBV_QP_STATE | mask)) throw port_.error(what, code);
}

void QueuePair::connect(const QueuePairAddress& remote) {
  ibv_qp_attr receiving{};
  receiving.qp_state = IBV_QPS_RTR;
  receiving.ah_attr = port_.pathTo(remote);
  receiving.path_mtu = static_cast<ibv_mtu>(std::min(remote.mtu, address().mtu));
  receiving.dest_qp_num = remote.number;
  receiving.max_dest_rd_atomic = 1;
  receiving.min_rnr_timer = 12;
  modify(
      receiving,
      IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
      "finding the path to a peer's RDMA port");

  ibv_qp_attr sending{};
  sending.qp_state = IBV_QPS_RTS;
  sending.timeout = ackTimeout;
  sending.retry_cnt = sending.rnr_retry = mostRetries;
  sending.max_rd_atomic = 1;
  modify(sending, IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT,
         "starting a queue pair");
}

void QueuePair::send(ibv_send_wr request, ibv_sge memory) {
  request.sg_list = &memory;
  request.num_sge = memory.length > 0 ? 1 : 0;
  ibv_send_wr* refused = nullptr;
  if (const int code = ibv_post_send(pair_.get(), &request, &refused)) throw port_.error("posting a send", code);
}

void QueuePair::receive(uint64_t id, ibv_sge memory) {
  ibv_recv_wr request{id, nullptr, &memory, memory.length > 0 ? 1 : 0};
  ibv_recv_wr* refused = nullptr;
  if (const int code = ibv_post_recv(pair_.get(), &request, &refused)) throw port_.error("posting a receive", code);
}

std::span<const ibv_wc> QueuePair::poll(std::span<ibv_wc> completions) {
  const int count = ibv_poll_cq(completions_.get(), static_cast<int>(completions.size()), completions.data());
  if (count < 0) throw port_.error("polling for completions", EIO);
  return completions.first(count);
}

void QueuePair::watch(PollSet& set) {
  if (std::exchange(ready_, 0) != 0) {
    ibv_cq* queue = nullptr;
    void* owner = nullptr;
    while (ibv_get_cq_event(port_.events(), &queue, &owner) == 0) {
      ibv_ack_cq_events(queue, 1);
      static_cast<QueuePair*>(owner)->armed_ = false;
    }
    set.wakeWithin({});  // Some of those events may be for pairs that are already in the set.
  }
  if (!std::exchange(armed_, true)) {
    if (const int code = ibv_req_notify_cq(completions_.get(), 0)) throw port_.error("asking for an event", code);
    set.wakeWithin({});  // A completion that came before the request raises no event.
  }
  set.add(port_.events()->fd, POLLIN, ready_);
}

std::string QueuePair::explain(const ibv_wc& completion) const {
  const std::string trouble = port_.trouble();
  return fmt::format("RDMA on {} failed: {} (vendor's code {:#x}){}{}", port_.name(),
                     ibv_wc_status_str(completion.status), completion.vendor_err, trouble.empty() ? "" : "; ", trouble);
}

}  // namespace hetccl::net
