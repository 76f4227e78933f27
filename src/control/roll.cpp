#include "control/roll.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/wire.hpp"

namespace hetccl::control {

const Application& Roll::add(const Connection& connection, std::string_view bytes) {
  const Rank rank = connection.peer();
  if (const Version& version = connection.greeting().version; version != Version{}) {
    throw Error(hetcclInvalidUsage, "rank {} runs {}, but the meeting point on {} runs {}", rank, version.text(),
                hostName(), Version{}.text());
  }
  auto application = wire::decode<Application>(bytes);
  const std::string name = application.contact.name();
  if (application.contact.rank != rank || rank < 0 || rank >= application.size || application.size > maxRanks ||
      !(application.timeout > 0 && application.timeout <= 1e9)) {
    throw Error(hetcclRemoteError, "{} sent a malformed request to join", name);
  }
  size_ = std::max(size_, application.size);
  if (!ranks_.empty() && ranks_.begin()->second.size != application.size) {
    const Application& other = ranks_.begin()->second;
    throw Error(hetcclInvalidUsage, "{} says that there are {} ranks, but {} says {}", name, application.size,
                other.contact.name(), other.size);
  }
  if (has(rank)) {
    const Application& other = ranks_.at(rank);
    throw Error(hetcclInvalidUsage, "rank {} came twice: as process {} ({}) and as process {} ({})", rank,
                other.process, other.contact.place, application.process, application.contact.place);
  }
  if (!application.excuse.empty()) throw Error(hetcclRemoteError, "{}", application.excuse);
  if (application.machine != machine_ && outwardIp_.empty()) outwardIp_ = localAddress(connection.socket()).host;
  return ranks_[rank] = std::move(application);
}

bool Roll::isInThisProcess(Rank rank) const {
  return has(rank) && ranks_.at(rank).machine == machine_ && ranks_.at(rank).process == ::getpid();
}

std::string Roll::nameOf(Rank rank) const { return (has(rank) ? ranks_.at(rank).contact : Contact{rank}).name(); }

std::string Roll::absentees() const {
  constexpr size_t mostShown = 16;
  std::vector<std::string> runs;
  for (Rank first = 0; first < size_ && runs.size() <= mostShown; ++first) {
    if (has(first)) continue;
    const auto present = ranks_.upper_bound(first);
    const Rank last = (present == ranks_.end() ? size_ : present->first) - 1;
    runs.push_back(first == last ? fmt::format("{}", first) : fmt::format("{}-{}", first, last));
    first = last;
  }
  if (runs.size() > mostShown) runs.back() = "...";
  const bool one = ranks_.size() + 1 == static_cast<size_t>(size_);
  return fmt::format("{} {} of {}", one ? "rank" : "ranks", fmt::join(runs, ", "), size_);
}

std::vector<Contact> Roll::contactsFor(Rank rank) const {
  std::vector<Contact> contacts{contactOf(rank)};
  for (const Rank neighbour : neighbours(rank, size_)) contacts.push_back(contactOf(neighbour));
  return contacts;
}

/// A rank of this machine may have come by an address that means nothing elsewhere, such as 127.0.1.1 or a container
/// bridge's. So it gets the one that another machine has used, or loopback if there is no other machine.
Contact Roll::contactOf(Rank rank) const {
  const Application& application = ranks_.at(rank);
  Contact contact = application.contact;
  std::string& ip = contact.address.host;
  const auto allowed = [&ips = application.allowedIps](const std::string& candidate) {
    return ips.empty() || std::find(ips.begin(), ips.end(), candidate) != ips.end();
  };
  if (application.machine == machine_) ip = outwardIp_.empty() ? "127.0.0.1" : outwardIp_;
  if (!allowed(ip)) ip = application.allowedIps.front();
  return contact;
}

}  // namespace hetccl::control
