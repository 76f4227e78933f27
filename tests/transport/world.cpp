#include "transport/world.hpp"

#include <unistd.h>

#include <future>

#include "control/invitation.hpp"

namespace hetccl::test {
namespace {

using namespace std::chrono_literals;

Topology separateHosts(int size) {
  Topology topology;
  topology.clusters.push_back({"host"});
  for (Rank rank = 0; rank < size; ++rank) {
    topology.ranks.push_back({rank, 0, "host"});
    Host& host = topology.hosts.emplace_back(Host{fmt::format("node{}", rank), 1});
    for (int wire = 0; wire < 2 && inSoftRoce(); ++wire) {
      const std::string name = fmt::format("{}{}", rank % 2 == 0 ? 'a' : 'b', wire);
      host.nics.push_back({name, fmt::format("rxe_{}:1", name), {}, fmt::format("wire{}", wire), 1e9});
      topology.ranks.back().nics.push_back(wire);
    }
  }
  return topology;
}

void onEachRank(int size, const std::function<void(Rank)>& work) {
  std::vector<std::future<void>> results(size);
  for (Rank rank = 0; rank < size; ++rank) results[rank] = std::async(std::launch::async, work, rank);
  for (auto& result : results) result.get();
}

std::byte patternAt(size_t index, uint32_t seed) { return static_cast<std::byte>((index + seed) * 0x9e3779b1 >> 17); }

}  // namespace

bool inSoftRoce() { return ::access("/sys/class/infiniband/rxe_a0", F_OK) == 0; }

World::World(const Options& options) : topology_(separateHosts(options.size)), members_(options.size) {
  if (options.topology) options.topology(topology_);
  Settings defaults;
  defaults.timeout = 60s;
  defaults.interfaces = {"lo"};
  const hetcclUniqueId id = makeUniqueId(defaults);
  onEachRank(options.size, [&](Rank rank) {
    Member& member = members_[rank];
    member.settings = defaults;
    if (options.settings) options.settings(rank, member.settings);
    member.device = options.device ? options.device(rank) : Device::open(member.settings);
    member.control = std::make_unique<Control>(id, rank, options.size, "host", member.settings, member.failure);
    try {
      member.network = std::make_unique<Network>(*member.control, topology_, member.settings, *member.device,
                                                 Network::Options{member.slots.bytes(), options.eagerBytes});
    } catch (const Error& error) {
      member.control->fail(error);
      throw;
    }
  });
}

World::~World() {
  for (Member& member : members_) {
    if (member.network) member.network->abandon();
  }
}

void World::destroy(Rank rank) {
  members_[rank].network.reset();
  members_[rank].control.reset();
}

void World::runUntil(const std::function<bool()>& done, const std::vector<Rank>& ranks) {
  const auto deadline = Clock::now() + 60s;
  std::vector<Network*> networks;
  for (Rank rank = 0; rank < topology_.size(); ++rank) {
    if (ranks.empty() || std::ranges::count(ranks, rank) > 0) networks.push_back(&network(rank));
  }
  for (Backoff backoff(0); !done();) {
    if (Clock::now() > deadline) throw std::runtime_error("no end in a minute");
    if (std::ranges::count_if(networks, &Network::progress) > 0) {
      backoff.reset();
    } else {
      backoff.pause([&](Clock::duration limit) { networks.back()->wait(limit); });
    }
  }
}

void World::runFor(Clock::duration duration, const std::vector<Rank>& ranks) {
  const auto end = Clock::now() + duration;
  runUntil([&] { return Clock::now() > end; }, ranks);
}

std::string World::runIntoError(const std::vector<Rank>& ranks) {
  try {
    runUntil([] { return false; }, ranks);
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

void World::greet(Rank from, Rank to) {
  const uint64_t sent = link(from, to).send({nullptr, 0, call(0, 0)});
  const uint64_t received = link(to, from).receive({nullptr, 0, call(0, 0)});
  runUntil([&] { return link(from, to).sent(sent) && link(to, from).received(received); }, {from, to});
}

Signature call(uint32_t sequence, size_t bytes) {
  return Signature(Collective::allReduce, bytes, hetcclUint8).numbered(sequence);
}

void fill(std::span<std::byte> memory, uint32_t seed) {
  for (size_t i = 0; i < memory.size(); ++i) memory.data()[i] = patternAt(i, seed);
}

bool holds(std::span<const std::byte> memory, uint32_t seed) {
  for (size_t i = 0; i < memory.size(); ++i) {
    if (memory.data()[i] != patternAt(i, seed)) return false;
  }
  return true;
}

}  // namespace hetccl::test
