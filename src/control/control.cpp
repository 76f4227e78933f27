#include "control/control.hpp"

#include <algorithm>

#include "base/interfaces.hpp"
#include "control/secret.hpp"
#include "control/state.hpp"

namespace hetccl {
namespace {

void requirePlace(Rank rank, int size) {
  if (size < 1 || size > maxRanks) throw Error(hetcclInvalidArgument, "nranks is {}, not from 1 to {}", size, maxRanks);
  if (rank < 0 || rank >= size) throw Error(hetcclInvalidArgument, "rank is {}, not from 0 to {}", rank, size - 1);
}

void requireRanks(std::span<const Rank> ranks, const control::Station& station) {
  std::vector<bool> seen(station.size);
  for (const Rank rank : ranks) {
    if (!station.isRank(rank) || seen[rank]) {
      throw Error(hetcclInvalidArgument, "rank {} is listed twice, or is not from 0 to {}", rank, station.size - 1);
    }
    seen[rank] = true;
  }
  if (!seen[station.rank]) throw Error(hetcclInvalidArgument, "rank {} is not among the ranks it lists", station.rank);
}

}  // namespace

Control::Control(const hetcclUniqueId& id, Rank rank, int size, const std::string& device, const Settings& settings,
                 Failure& failure) {
  requirePlace(rank, size);
  const auto ticket = control::Ticket::from(id);
  state_ =
      std::make_unique<State>(rank, size, fmt::format("{}, {}", hostLabel(settings.hostId), device), settings, failure);
  state_->join(ticket, settings.ports, [&] {
    State::Reach reach{.confined = !ticket.remote};
    if (!settings.interfaces.empty()) {
      for (const InterfaceAddress& address : interfaceAddresses(settings.interfaces)) {
        reach.ips.push_back(address.ip);
        reach.confined &= address.loopback;
      }
    }
    if (reach.confined) reach.ips = {ticket.addresses.front().host == "::1" ? "::1" : "127.0.0.1"};
    return reach;
  });
}

void Control::decline(const hetcclUniqueId& id, Rank rank, int size, const Settings& settings, const Error& cause) {
  requirePlace(rank, size);
  Failure failure;
  State state(rank, size, hostLabel(settings.hostId), settings, failure);
  state.decline(control::Ticket::from(id), cause);
}

Control::Control(Control& parent, std::span<const Rank> members, const Settings& settings, Failure& failure) {
  State& elder = *parent.state_;
  requireRanks(members, elder.station);
  const auto rank = static_cast<Rank>(std::find(members.begin(), members.end(), parent.rank()) - members.begin());
  state_ = std::make_unique<State>(rank, static_cast<int>(members.size()), elder.place, settings, failure);
  try {
    state_->join(elder.ticketFor(members, settings), settings.ports, [&] { return elder.reach(); });
  } catch (...) {
    fail(currentError());
    throw;
  }
}

Control::~Control() {
  // A forked child has neither the thread nor the sockets, and must not speak for the rank.
  if (state_->process != ::getpid()) std::ignore = state_.release();
}

Rank Control::rank() const { return state_->station.rank; }
int Control::size() const { return state_->station.size; }

std::vector<std::string> Control::allGather(std::string_view mine) {
  return state_->together([&](auto& lock) { return state_->overlay.gather().allGather(lock, mine); });
}

std::string Control::decide(std::string_view mine,
                            const std::function<std::string(const std::vector<std::string>&)>& conclude) {
  return state_->together([&](auto& lock) { return state_->overlay.gather().decide(lock, mine, conclude); });
}

Descriptor Control::share(std::span<const Rank> ranks, Descriptor fromFirst) {
  requireRanks(ranks, state_->station);
  return state_->together([&](auto& lock) { return state_->lines.share(lock, ranks, std::move(fromFirst)); });
}

void Control::fail(const Error& error) { state_->fail(error); }

void Control::setWitness(std::shared_ptr<Witness> witness) {
  const std::lock_guard lock(state_->station.mutex);
  state_->station.witness = std::move(witness);
}

void Control::ask(Rank peer) {
  const std::lock_guard lock(state_->station.mutex);
  state_->inquiries.ask(peer);
}

std::string Control::label() const { return control::toHex(control::sign(state_->station.key, "label")).substr(0, 12); }

bool Control::hasLeft(Rank rank) const { return state_->overlay.hasLeft(rank); }

void Control::connect(Rank peer, uint32_t tag, const std::string& fromAddress, const std::string& toAddress) {
  state_->together([&](auto&) { state_->lines.connect(peer, tag, fromAddress, toAddress); });
}

Descriptor Control::takeConnection(Rank peer, uint32_t tag) {
  const std::lock_guard lock(state_->station.mutex);
  return state_->lines.take(control::Purpose::transport, peer, tag);
}

std::string Control::address() const { return state_->reach().ips.front(); }

}  // namespace hetccl
