#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "base/mapping.hpp"
#include "transport/network.hpp"

namespace hetccl::test {

/// Whether this is the guest of lab/softroce. There, the ranks of a World use its RDMA devices; elsewhere, loopback
/// TCP.
bool inSoftRoce();

/// Ranks on hosts of their own, with real connections. The test's one thread drives them all.
class World {
public:
  static constexpr size_t slotBytes = 12 * MiB;

  struct Options {
    int size = 2;
    size_t eagerBytes = 1 * MiB;
    std::function<void(Rank, Settings&)> settings;
    std::function<void(Topology&)> topology;
    std::function<std::shared_ptr<Device>(Rank)> device;
  };

  struct Member {
    Settings settings;
    Failure failure;
    std::shared_ptr<Device> device;
    Mapping slots{slotBytes};
    std::unique_ptr<Control> control;
    std::unique_ptr<Network> network;
  };

  /// Throws the first error of any rank.
  explicit World(const Options& options);
  World() : World(Options{}) {}
  ~World();

  Network& network(Rank rank) { return *members_[rank].network; }
  Link& link(Rank from, Rank to, Traffic traffic = Traffic::collective) { return network(from).link(to, traffic); }
  std::span<std::byte> slots(Rank rank) { return members_[rank].slots.bytes(); }
  Device& device(Rank rank) { return *members_[rank].device; }
  /// As hetcclCommDestroy does.
  void destroy(Rank rank);

  /// Makes progress on `ranks`, or on all, until `done`. Throws if that takes a minute.
  void runUntil(const std::function<bool()>& done, const std::vector<Rank>& ranks = {});
  void runFor(Clock::duration duration, const std::vector<Rank>& ranks = {});
  /// The message of the error that progress ends in.
  std::string runIntoError(const std::vector<Rank>& ranks = {});
  /// Sends an empty piece, so that the link is connected.
  void greet(Rank from, Rank to);

private:
  Topology topology_;
  std::deque<Member> members_;
};

/// The signature of the `sequence`th call, which moves `bytes`.
Signature call(uint32_t sequence, size_t bytes);
void fill(std::span<std::byte> memory, uint32_t seed);
bool holds(std::span<const std::byte> memory, uint32_t seed);

}  // namespace hetccl::test
