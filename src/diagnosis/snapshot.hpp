#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/types.hpp"

namespace hetccl {

/// Lane 0 has the collectives, lane 2p + 1 the sends to rank p, and lane 2p + 2 the receives from it.
constexpr bool isSendLane(int lane) { return lane % 2 == 1; }
/// The lane in which a peer makes the calls that match those of `rank` in `lane`.
constexpr int matchingLane(int lane, Rank rank) { return lane == 0 ? 0 : 2 * rank + (isSendLane(lane) ? 2 : 1); }

/// One rank of one communicator at one moment. It has no address, key or content of a buffer.
struct Snapshot {
  /// Calls are numbered from 1 in each lane.
  struct Lane {
    int lane = 0;
    uint32_t begun = 0;
    uint32_t ended = 0;
    uint32_t queued = 0;  ///< How many the application has made that have not begun.

    void fields(auto& visit) { visit(lane, begun, ended, queued); }
  };

  /// A call that stands still.
  struct Wait {
    int lane = 0;
    uint32_t sequence = 0;
    std::string call;
    double seconds = 0;
    bool reached = true;      ///< Otherwise its stream is still at earlier work.
    std::vector<Rank> peers;  ///< None: it waits for its device.

    void fields(auto& visit) { visit(lane, sequence, call, seconds, reached, peers); }
  };

  struct Call {
    int lane = 0;
    uint32_t sequence = 0;
    std::string call;
    uint64_t bytes = 0;  ///< Of its larger buffer, roughly.
    double waited = 0;   ///< Seconds in which it stood still for peers.
  };

  std::string communicator;  ///< The same on all of its ranks.
  Rank rank = 0;
  int size = 1;
  std::string name;
  std::string process;
  uint64_t thread = 0;  ///< Tells apart the threads of the process. This one made the last call.
  double time = 0;      ///< When it was taken, in seconds by the clock of whoever holds it.
  std::string lastCall;
  std::vector<Lane> lanes;  ///< Those that were ever used.
  std::vector<Wait> waits;

  // The rest stays with the rank's own record, and never travels.
  std::vector<Call> calls;  ///< Oldest first.
  double linkSpeed = 0;     ///< Bytes a second. 0: no peer is over a network.
  uint64_t tcpBytes = 0;
  uint64_t retransmissions = 0;

  void fields(auto& visit) { visit(communicator, rank, size, name, process, thread, time, lastCall, lanes, waits); }
};

/// The newest that is known of each rank, by communicator and rank.
class Snapshots : public std::map<std::pair<std::string, Rank>, Snapshot> {
public:
  void add(Snapshot snapshot) {
    const auto [place, added] = try_emplace({snapshot.communicator, snapshot.rank});
    if (added || snapshot.time >= place->second.time) place->second = std::move(snapshot);
  }

  const Snapshot* of(const std::string& communicator, Rank rank) const {
    const auto found = find({communicator, rank});
    return found == end() ? nullptr : &found->second;
  }
};

}  // namespace hetccl
