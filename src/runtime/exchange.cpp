#include "runtime/exchange.hpp"

namespace hetccl {

void Exchange::reject(const ShmMessage& message, const Step& step, Rank peer) const {
  const Topology& topology = channels_.job.topology();
  const Signature ours = binding_->signatureOf(step);
  if (message.signature != ours) throw mismatch(topology, channels_.self, ours, peer, message.signature);
  throw Error(hetcclInvalidUsage, "{}: {} cut its data differently", ours.name(), topology.describe(peer));
}

bool Exchange::haveSlots(std::span<const Operand> operands, size_t bytes, SlotCursor slots, Fifo<Posted>& held) const {
  if (held.empty()) return true;  // The verifier shows that any one step fits its pool.
  for (const Operand& operand : operands) {
    if (!overNetwork(operand)) continue;
    if (!slots.clears(bytes, held.front().position)) return false;
    slots.take(bytes);
  }
  return true;
}

Exchange::Posted Exchange::counted(Rank peer, Link& link, SlotPool::Placed placed, size_t bytes) {
  Counters& counters = channels_.counters;
  Counter& staged = link.usesDeviceSlots() ? counters.deviceStaged : counters.hostStaged;
  (placed.direct ? counters.unstaged : staged).add(bytes);
  return {&link, peer, placed.data, placed.position};
}

void Exchange::postReceives(const Loop* last) {
  constexpr size_t mostAhead = 256;
  for (; !granting_.done() && granting_.loop() <= last && receives_.size() - taken_ < mostAhead; granting_.next()) {
    const Step& step = granting_.step();
    const size_t bytes = granting_.bytes();
    if (!haveSlots(step.inputs, bytes, receiveSlots_.slots(), receives_)) return;
    for (const Operand& operand : step.inputs) {
      if (!overNetwork(operand)) continue;
      Link& link = channels_.network->link(operand.peer, traffic_);
      Posted receive = counted(operand.peer, link, receiveSlots_.receive(channels_, granting_, *binding_, link), bytes);
      receive.ticket =
          link.receive({receive.data, bytes, binding_->signatureOf(step), binding_->plan->strict && bytes > 0});
      receives_.push(receive);
      channels_.counters.peakStaged.raiseTo(channels_.counters.posted += bytes);
    }
  }
}

bool Exchange::linksReady(const Cursor& cursor) {
  size_t next = taken_;
  for (const Operand& operand : cursor.step().inputs) {
    if (!overNetwork(operand)) continue;
    if (next == receives_.size() || !receives_[next].link->received(receives_[next].ticket)) return trail_.lacksData();
    ++next;
  }
  retireSends();
  return haveSlots(cursor.step().outputs, cursor.bytes(), sendSlots_.slots(), sends_);
}

std::byte* Exchange::reserveSend(const Cursor& cursor, const Operand& operand) {
  Link& link = channels_.network->link(operand.peer, traffic_);
  const SlotPool::Placed placed = sendSlots_.send(channels_, cursor, *binding_, link);
  sends_.push(counted(operand.peer, link, placed, cursor.bytes()));
  return placed.direct ? nullptr : placed.data;
}

void Exchange::postSend(const Cursor& cursor) {
  Posted& send = sends_[posted_++];
  const size_t bytes = cursor.bytes();
  send.ticket =
      send.link->send({send.data, bytes, binding_->signatureOf(cursor.step()), binding_->plan->strict && bytes > 0});
  if (trail_) trail_.posted(send.peer, bytes);
}

bool Exchange::retireSends() {
  for (; posted_ > 0 && sends_.front().link->sent(sends_.front().ticket); --posted_) {
    sends_.pop();
    if (trail_) trail_.sent();
  }
  return sends_.empty();
}

void Exchange::listAwaited(const Cursor& cursor, std::vector<Rank>& peers) {
  if (!retireSends() && posted_ > 0) peers.push_back(sends_.front().peer);
  if (cursor.done()) return;
  size_t next = taken_;
  for (const Operand& operand : cursor.step().inputs) {
    if (operand.local()) continue;
    const ShmChannel* shm = channel(operand);
    const bool posted = shm == nullptr && next++ < receives_.size();
    const bool landed = posted && receives_[next - 1].link->received(receives_[next - 1].ticket);
    if (shm != nullptr ? shm->peek(0) == nullptr : !landed) peers.push_back(operand.peer);
  }
  for (const Operand& operand : cursor.step().outputs) {
    ShmChannel* shm = operand.local() ? nullptr : channel(operand);
    if (shm != nullptr && !shm->canReserve(binding_->signature.sequence(), cursor.bytes())) {
      peers.push_back(operand.peer);
    }
  }
}

}  // namespace hetccl
