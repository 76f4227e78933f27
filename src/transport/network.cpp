#include "transport/network.hpp"

#include <mutex>

#include "control/exit_hook.hpp"
#include "transport/tcp/tcp_channel.hpp"
#include "transport/verbs/verbs_channel.hpp"

namespace hetccl {
namespace {

constexpr size_t largestAllowance = 256 * KiB;

size_t allowanceOfOneLink(const Topology& topology, size_t eagerBytes) {
  const size_t links = 2 * std::max(1, topology.size() - 1);
  return std::min(largestAllowance, roundDown(eagerBytes / links, cacheLine));
}

}  // namespace

class Network::State {
public:
  State(Control& control, const Topology& topology, const Settings& settings, Device& device, Options options)
      : context_{control, topology, settings, allowanceOfOneLink(topology, options.eagerBytes)},
        fabric_(control, topology, settings, device, options.slots),
        failure_(options.failure),
        links_(topology.size()) {
    requireWaysToAllPeers();
  }

  ~State() {
    tcp_.movers.stop();
    if (!abandoned_) drain();
  }

  Link& link(Rank peer, Traffic traffic) {
    std::atomic<Link*>& known = links_[peer][static_cast<size_t>(traffic)];
    if (Link* link = known.load(std::memory_order_acquire)) return *link;
    const std::lock_guard lock(mutex_);
    if (known == nullptr) known = channels_.emplace_back(makeChannel(peer, traffic)).get();
    return *known;
  }

  bool progress() {
    auto& active = context_.active;
    if (active.empty() || abandoned_) return false;
    net::Pacer& pacer = context_.pacer;
    for (net::Channel* channel : active) channel->inbox().catchUp();
    if (!pacer.idle()) pacer.grant(Clock::now());
    measureFanIn();

    bool moved = false;
    polled_.clear();
    for (net::Channel* channel : active) {
      moved |= channel->push();
      if (channel->busy()) channel->watch(polled_, false);
    }
    polled_.check();
    for (net::Channel* channel : active) moved |= channel->settle(channel->pull());

    if (!pacer.idle()) pacer.measure(Clock::now());
    std::erase_if(active, [](net::Channel* channel) { return channel->retire(); });
    return moved;
  }

  void wait(Clock::duration limit) {
    polled_.clear();
    if (!abandoned_) {
      for (net::Channel* channel : context_.active) channel->watch(polled_, true);
    }
    polled_.wait(limit);
  }

  void abandon() {
    abandoned_ = true;
    tcp_.movers.stop();
    const std::lock_guard lock(mutex_);
    for (auto& channel : channels_) channel->stop();
  }

  std::string describePath(Rank peer) const {
    if (usesVerbs(peer)) return fabric_.describeRoutesTo(peer);
    const auto path = net::chooseTcpPath(context_.topology, context_.settings, context_.control.rank(), peer);
    return fmt::format("{}; no RDMA: {}", path.describe(), fabric_.whyNoRouteTo(peer));
  }

  net::Fabric& fabric() { return fabric_; }

  Counters counters() const {
    return {peakSenders_.get(),
            peakGrantedBytes_.get(),
            std::chrono::nanoseconds(context_.creditWaitNanoseconds.get()),
            retransmissions() - earlierRetransmissions_.get(),
            context_.tcpBytes.get(),
            context_.verbsBytes.get()};
  }

  void resetCounters() {
    for (Counter* counter : {&peakSenders_, &peakGrantedBytes_, &context_.creditWaitNanoseconds, &context_.tcpBytes,
                             &context_.verbsBytes}) {
      counter->set(0);
    }
    earlierRetransmissions_.set(retransmissions());
  }

private:
  bool usesVerbs(Rank peer) const { return !fabric_.routesTo(peer).empty(); }

  std::unique_ptr<net::Channel> makeChannel(Rank peer, Traffic traffic) {
    if (usesVerbs(peer)) return std::make_unique<net::VerbsChannel>(context_, fabric_, peer, traffic);
    return std::make_unique<net::TcpChannel>(context_, tcp_, peer, traffic);
  }

  void requireWaysToAllPeers() const {
    const Topology& topology = context_.topology;
    const Transports& allowed = context_.settings.transports;
    const Rank self = context_.control.rank();
    for (Rank peer = 0; peer < topology.size() && !allowed.tcp; ++peer) {
      if (peer == self || (allowed.shm && topology.sameHost(self, peer)) || usesVerbs(peer)) continue;
      throw Error(hetcclInvalidUsage, "HETCCL_TRANSPORT leaves no way from {} to {}: add tcp (no RDMA: {})",
                  topology.describe(self), topology.describe(peer), fabric_.whyNoRouteTo(peer));
    }
  }

  void measureFanIn() {
    uint64_t senders = 0;
    uint64_t bytes = 0;
    for (net::Channel* channel : context_.active) {
      const size_t granted = channel->inbox().payloadInFlight();
      senders += granted > 0 ? 1 : 0;
      bytes += granted;
    }
    peakSenders_.raiseTo(senders);
    peakGrantedBytes_.raiseTo(bytes);
  }

  uint64_t sumOverChannels(uint64_t (net::Channel::*count)() const) const {
    const std::lock_guard lock(mutex_);
    uint64_t total = 0;
    for (const auto& channel : channels_) total += (*channel.*count)();
    return total;
  }

  uint64_t retransmissions() const { return sumOverChannels(&net::Channel::retransmissions); }

  bool failed() const { return failure_ != nullptr && failure_->happened(); }

  void drain() {
    Backoff backoff(0);
    for (;;) {
      // Each is asked every time, since asking is also what lets a peer that closes with us finish.
      const auto waiting = std::ranges::count_if(channels_, [](auto& channel) { return !channel->drained(); });
      if (waiting == 0 || failed()) return;
      if (backoff.waited() > context_.settings.timeout) {
        return log(LogLevel::warning, "closing {} links whose peers have not taken all that was sent", waiting);
      }
      backoff.pause();
    }
  }

  /// The process ends with its communicator alive, and would reset the connections. Other threads may still be driving
  /// them, so unlike `drain` this cannot discard what arrives, and gives up sooner: two ranks might wait for each
  /// other.
  void lingerAtExit() const {
    const Seconds patience = std::min(context_.settings.timeout, Seconds(30));
    size_t least = SIZE_MAX;
    for (Backoff backoff(0); !failed() && backoff.waited() < patience; backoff.pause()) {
      const size_t bytes = sumOverChannels(&net::Channel::unacknowledged);
      if (bytes == 0) return;
      if (bytes < least) backoff.reset();
      least = std::min(least, bytes);
    }
  }

  net::Context context_;
  net::Fabric fabric_;
  const Failure* failure_;
  net::TcpShared tcp_;
  net::PollSet polled_;
  bool abandoned_ = false;
  Counter peakSenders_;
  Counter peakGrantedBytes_;
  Counter earlierRetransmissions_;

  mutable std::mutex mutex_;  // Guards the list, not the channels.
  std::vector<std::unique_ptr<net::Channel>> channels_;
  std::vector<std::array<std::atomic<Link*>, 2>> links_;  // By peer and Traffic. Each publishes its new channel.
  control::ExitHook exitHook_{[this] { lingerAtExit(); }};
};

Network::Network(Control& control, const Topology& topology, const Settings& settings, Device& device, Options options)
    : state_(std::make_unique<State>(control, topology, settings, device, options)) {}
Network::~Network() = default;

Link& Network::link(Rank peer, Traffic traffic) { return state_->link(peer, traffic); }
bool Network::progress() { return state_->progress(); }
void Network::wait(Clock::duration limit) { state_->wait(limit); }
void Network::abandon() { state_->abandon(); }
std::span<std::byte> Network::deviceSlots() const { return state_->fabric().deviceSlots(); }
std::shared_ptr<void> Network::registerBuffer(std::span<std::byte> buffer) {
  return state_->fabric().registerBuffer(buffer);
}
std::string Network::describePath(Rank peer) const { return state_->describePath(peer); }
Network::Counters Network::counters() const { return state_->counters(); }
void Network::resetCounters() { state_->resetCounters(); }

}  // namespace hetccl
