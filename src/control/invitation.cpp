#include "control/invitation.hpp"

#include <algorithm>
#include <filesystem>
#include <mutex>

#include "base/interfaces.hpp"
#include "base/text.hpp"
#include "control/launcher.hpp"
#include "control/meeting.hpp"
#include "control/secret.hpp"
#include "control/ticket.hpp"

namespace hetccl {
namespace {

using namespace control;

/// Real NICs before virtual ones, and last the bridges and ports with no carrier, which seldom lead anywhere.
int unlikeliness(const InterfaceAddress& address) {
  const std::string folder = "/sys/class/net/" + address.interface;
  std::error_code ignored;
  if (readKernelFile(folder + "/carrier") == "0" || std::filesystem::exists(folder + "/bridge", ignored)) return 2;
  return std::filesystem::exists(folder + "/device", ignored) ? 0 : 1;
}

std::vector<std::string> ownAddresses(const Settings& settings) {
  const bool named = !settings.interfaces.empty();
  std::vector<InterfaceAddress> addresses = named ? interfaceAddresses(settings.interfaces) : interfaceAddresses();
  const std::string loopback = named && addresses.front().ip == "::1" ? "::1" : "127.0.0.1";
  std::erase_if(addresses, [](const InterfaceAddress& address) { return address.loopback; });
  if (addresses.empty()) return {loopback};
  std::vector<std::string> ips;
  for (const int grade : {0, 1, 2}) {
    for (const InterfaceAddress& address : addresses) {
      if ((named ? 0 : unlikeliness(address)) == grade) ips.push_back(address.ip);
    }
  }
  return ips;
}

/// The port that a launcher names is its own. So we have a few, which depend on it and lie below the ephemeral ones.
std::vector<uint16_t> candidatePorts(const std::string& job, PortRange range) {
  constexpr int candidates = 4;
  if (range.first == 0) range = {20000, 28999};
  const int span = range.last - range.first + 1;
  const auto seed = wire::decode<uint32_t>(sign("port", job)) % span;
  std::vector<uint16_t> ports(std::min(candidates, span));
  for (size_t i = 0; i < ports.size(); ++i) ports[i] = range.first + (seed + i) % span;
  return ports;
}

struct Venue {
  Ticket ticket;
  std::vector<Address> listenOn;  ///< Rank 0 takes the first of these that is free.
};

Venue chooseVenue(const Launcher& launcher, const Settings& settings, uint64_t sequence) {
  const std::string token = settings.token.empty() ? std::to_string(::geteuid()) : settings.token;
  if (settings.root.empty() && launcher.oneMachine) {
    const auto ticket = Ticket::onThisMachine(sign(token, "one machine", launcher.localJob(), sequence));
    return {ticket, ticket.addresses};
  }
  if (settings.root.empty() && launcher.firstHost.empty()) {
    throw Error(hetcclInvalidUsage,
                "this job spans several machines, and {} does not say where rank 0 is: give every rank HETCCL_ROOT="
                "HOST:PORT with rank 0's host, and HETCCL_TOKEN with one secret",
                launcher.name);
  }
  const Address root = settings.root.empty() ? Address{launcher.firstHost} : parseRoot(settings.root);
  const bool loopback = namesLoopback(root.host);
  if (!loopback && settings.token.empty()) {
    throw Error(hetcclInvalidUsage,
                "the ranks meet at {}, which other machines can reach, so every rank needs HETCCL_TOKEN with one "
                "secret, such as the output of: openssl rand -hex 16",
                root.host);
  }
  // Ranks that share a token may come from different launchers. Without one, the launcher's names keep jobs apart.
  const std::string job = settings.token.empty() ? launcher.job : "";
  Venue venue{{sign(token, "network", job, sequence), {}, true}};
  const std::vector<std::string> ips =
      root.host == "localhost" ? std::vector<std::string>{"127.0.0.1"} : resolve(root.host);
  const auto ports =
      root.port ? std::vector{root.port} : candidatePorts(settings.root.empty() ? launcher.job : "", settings.ports);
  for (const uint16_t port : ports) {
    venue.listenOn.push_back({loopback ? ips.front() : "", port});
    for (const std::string& ip : ips) venue.ticket.addresses.push_back({ip, port});
  }
  venue.ticket.remote = !loopback;
  return venue;
}

std::weak_ptr<Meeting> hostMeeting(const Venue& venue, const Settings& settings) {
  for (const Address& address : venue.listenOn) {
    if (Descriptor listener = tryToListen(address)) {
      return startMeeting(std::move(listener), venue.ticket.secret, settings);
    }
  }
  // Only this job has the unix socket's name. So there is another rank 0, whose meeting point will tell all ranks.
  if (venue.listenOn.front().isUnix()) return {};
  throw Error(hetcclSystemError,
              "rank 0 cannot listen on {}: another program, job or rank 0 is using it; HETCCL_ROOT=HOST:PORT chooses "
              "another",
              venue.listenOn.front().text());
}

}  // namespace

hetcclUniqueId makeUniqueId(const Settings& settings) {
  const std::vector<std::string> ips = ownAddresses(settings);
  const bool loopback = namesLoopback(ips.front());
  Descriptor listener =
      listenOn(ips.size() == 1 && (loopback || !settings.interfaces.empty()) ? ips.front() : "", settings.ports);
  Ticket ticket{.secret = randomSecret(), .remote = !loopback};
  for (const std::string& ip : ips) ticket.addresses.push_back({ip, localAddress(listener).port});
  startMeeting(std::move(listener), ticket.secret, settings);
  return ticket.toId();
}

bool underLauncher() { return findLauncher().has_value(); }

Launch launchFromEnvironment(const Settings& settings) {
  static std::mutex mutex;
  static uint64_t sequence = 0;
  static std::weak_ptr<Meeting> previous;

  const std::optional<Launcher> launcher = findLauncher();
  if (!launcher) {
    throw Error(hetcclInvalidUsage,
                "no launcher started this process: use hetccl run, torchrun, mpirun or srun, or set RANK, WORLD_SIZE "
                "and HETCCL_ROOT");
  }
  const std::lock_guard lock(mutex);
  const Venue venue = chooseVenue(*launcher, settings, sequence++);
  if (launcher->rank == 0) {
    dismissIfFailed(previous);
    previous = hostMeeting(venue, settings);
  }
  return {venue.ticket.toId(), launcher->rank, launcher->size};
}

}  // namespace hetccl
