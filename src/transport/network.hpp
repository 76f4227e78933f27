#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/backoff.hpp"
#include "control/control.hpp"
#include "device/device.hpp"
#include "topology/topology.hpp"
#include "transport/link.hpp"

namespace hetccl {

/// A rank's links to the peers that it shares no memory with, over TCP or RDMA verbs. One thread at a time drives it,
/// the caller or the proxy, and that thread never calls a vendor's runtime here.
class Network {
public:
  struct Options {
    std::span<std::byte> slots;  ///< Pinned host memory, from which the executor cuts its slots.
    size_t eagerBytes = 0;       ///< What all peers together may send us ahead of our receives. Equal on all ranks.
    const Failure* failure = nullptr;  ///< The communicator's, which ends the draining. It must outlive the network.
  };

  /// Since creation or resetCounters().
  struct Counters {
    uint64_t peakSenders = 0;       ///< The most links that had credit for bytes that had not arrived yet.
    uint64_t peakGrantedBytes = 0;  ///< The most such bytes, over all links.
    Seconds creditWait{};           ///< How long sends waited for credit, summed over links.
    uint64_t retransmissions = 0;   ///< TCP segments.
    uint64_t tcpBytes = 0;          ///< Sent, without headers.
    uint64_t verbsBytes = 0;
  };

  /// Made by all ranks together. It connects to nobody yet. The references must outlive it.
  Network(Control& control, const Topology& topology, const Settings& settings, Device& device, Options options);
  /// Lets what was sent drain for a bounded time, unless the communicator has failed.
  ~Network();

  /// Connects when its first piece is posted. From any thread; the reference lasts as long as the network.
  Link& link(Rank peer, Traffic traffic);

  /// Moves what can move without blocking, and says whether anything did. Throws if a peer is lost or mistaken.
  bool progress();
  /// Sleeps until progress is likely, or for `limit`.
  void wait(Clock::duration limit);
  /// After an error: no posted piece is touched once this returns.
  void abandon();

  /// As large as Options::slots, in device memory that the NICs can reach. Empty if there is none.
  std::span<std::byte> deviceSlots() const;

  /// Lets RDMA reach a user's buffer, until the result is destroyed. Null if no link would gain. From any thread.
  std::shared_ptr<void> registerBuffer(std::span<std::byte> buffer);

  /// The transport and NICs toward a peer, and why no faster way was taken.
  std::string describePath(Rank peer) const;

  /// From any thread; exact between calls.
  Counters counters() const;
  void resetCounters();

private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace hetccl
