#pragma once

#include <hetccl/hetccl.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "base/failure.hpp"
#include "base/settings.hpp"
#include "control/witness.hpp"

namespace hetccl {

/// A communicator's control plane, with one thread that sleeps in poll. It connects the ranks, notices a dead or silent
/// one, and carries the first error to all, into their `failure`. Its blocking calls end by throwing when that happens
/// or when the timeout passes. Every connection proves that it knows the job's secret and speaks our wire version.
class Control {
public:
  /// Returns when all ranks have met. `device` only serves to name this rank in errors.
  Control(const hetcclUniqueId& id, Rank rank, int size, const std::string& device, const Settings& settings,
          Failure& failure);
  /// For a rank that cannot take part, such as one whose device does not open: tells the others why, waiting at most
  /// a few seconds for the meeting point, and throws the cause with this rank's name.
  [[noreturn]] static void decline(const hetcclUniqueId& id, Rank rank, int size, const Settings& settings,
                                   const Error& cause);
  /// Joins the communicator of the parent's ranks `members`, in that order; only they call it, in the same order as
  /// their other calls with these members. It needs no other rank, and works after the parent has failed.
  Control(Control& parent, std::span<const Rank> members, const Settings& settings, Failure& failure);
  /// Takes leave, which is no error for the others. Returns promptly, whatever they do. A process that exits with
  /// status 0 takes leave too.
  ~Control();

  Rank rank() const;
  int size() const;

  /// Every rank's bytes, by rank.
  std::vector<std::string> allGather(std::string_view mine);
  /// Only rank 0 gets those, and all ranks get what `conclude` makes of them there. If it throws, all fail.
  std::string decide(std::string_view mine,
                     const std::function<std::string(const std::vector<std::string>&)>& conclude);

  /// Hands a descriptor from the first of `ranks`, which share a machine and all call this, to the others.
  Descriptor share(std::span<const Rank> ranks, Descriptor fromFirst);

  /// Unless there was an earlier one: sets the failure, logs it, and sends it to every rank. From any thread.
  void fail(const Error& error);

  void setWitness(std::shared_ptr<Witness> witness);
  /// Asks the peer's witness, and hands ours the answer if one comes. Never blocks.
  void ask(Rank peer);
  /// Names the communicator, alike on all ranks, and gives nothing away.
  std::string label() const;

  /// Whether the rank has destroyed its communicator, so that nothing new will come from it. From any thread.
  bool hasLeft(Rank rank) const;

  /// Starts a TCP connection for a transport. `tag` tells apart the connections of one pair. The addresses are IP
  /// addresses of this rank's and the peer's NICs, or empty for the route of the control connections. The control
  /// threads complete it, whatever the peer's other threads are doing. Either end may call it, or both at any time: a
  /// tag yields one connection, once. If that cannot be made, and the peer has not left, the communicator fails.
  void connect(Rank peer, uint32_t tag, const std::string& fromAddress = {}, const std::string& toAddress = {});

  /// The non-blocking socket, on either end, once it is authenticated; until then nothing. Never blocks.
  Descriptor takeConnection(Rank peer, uint32_t tag);

  /// This rank's IP address on the route of the control connections.
  std::string address() const;

private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace hetccl
