#include "control/state.hpp"

#include "base/interfaces.hpp"
#include "base/thread.hpp"
#include "control/meeting.hpp"
#include "control/secret.hpp"

namespace hetccl {

using namespace control;

Control::State::State(Rank rank, int size, std::string place, const Settings& settings, Failure& failure)
    : place(std::move(place)), station(rank, size, settings, failure) {
  exitHook_.emplace([this] { end(); });
  thread_ = startThread("hetccl-control", [this] { run(); });
}

Control::State::~State() {
  exitHook_.reset();
  end();
}

void Control::State::end() {
  leave();
  if (thread_.joinable()) thread_.join();
}

void Control::State::run() {
  std::unique_lock lock(station.mutex);
  while (!ended_) {
    try {
      const Clock::time_point next = advance();
      station.changed.notify_all();
      station.board.serve(lock, next);
    } catch (const std::exception& error) {
      station.fail(Error(currentError().code(), "{}: {}", name(), error.what()));
      station.changed.wait_for(lock, Seconds(0.01));  // What went wrong may well do so again.
    }
  }
}

Clock::time_point Control::State::advance() {
  const Clock::time_point next = std::min(overlay.advance(), lines.advance());
  return arrival_ ? std::min(next, arrival_->advance()) : next;
}

void Control::State::fail(const Error& error) {
  const std::lock_guard lock(station.mutex);
  station.fail(error);
  overlay.tellError();  // Now, in case the process is about to end.
}

Application Control::State::blankApplication() const {
  return {.contact = {.rank = station.rank, .place = place},
          .size = station.size,
          .machine = machineIdentity(),
          .process = process,
          .timeout = station.timeout.count()};
}

void Control::State::join(const Ticket& ticket, PortRange ports, const std::function<Reach()>& findReach) {
  Application application = blankApplication();
  Descriptor listener;
  try {
    const Reach reach = findReach();
    listener = listenOn(reach.listeningHost(), ports);
    application.contact.address.port = localAddress(listener).port;
    application.contact.confined = reach.confined;
    application.allowedIps = reach.ips;
  } catch (const Error& error) {
    decline(ticket, error);
  }
  // The meeting point's own deadline comes first, since it knows who is missing.
  const auto deadline = after(station.timeout + Seconds(1));
  together([&](auto& lock) {
    arrival_.emplace(station, ticket, std::move(application));
    station.board.wake();
    if (!station.await(lock, deadline, [&] { return arrival_->welcome().has_value(); })) throw arrival_->timeoutError();
    linkUp(lock, std::move(listener), ticket.secret);
  });
}

void Control::State::decline(const Ticket& ticket, const Error& cause) {
  constexpr Seconds patience{5};
  Application application = blankApplication();
  application.excuse = fmt::format("{}: {}", name(), cause.what());
  std::unique_lock lock(station.mutex);
  arrival_.emplace(station, ticket, application);
  station.board.wake();
  station.changed.wait_for(lock, std::min(patience, station.timeout), [&] { return station.failure.happened(); });
  const Error error(cause.code(), "{}", application.excuse);
  station.fail(error);
  throw Error(error);
}

void Control::State::linkUp(std::unique_lock<std::mutex>& lock, Descriptor listener, std::string_view secret) {
  station.key = sign(secret, "communicator", arrival_->welcome()->salt);
  for (const Contact& contact : arrival_->welcome()->contacts) station.contacts[contact.rank] = contact;
  Descriptor shareListener = tryToListen(lines.shareAddress(station.rank));
  if (!shareListener) throw Error(hetcclSystemError, "the name of its unix socket is taken");
  const Router router = [this](const Greeting& greeting) { return route(greeting); };
  station.board.listen(std::move(listener), station.key, router);
  station.board.listen(std::move(shareListener), station.key, router);
  overlay.start();
  // No rank gets past the gather, and so none can leave, before every link stands.
  station.await(lock, never, [&] { return overlay.linked(); });
  const auto contacts = overlay.gather().allGather(lock, wire::encode(station.contacts.at(station.rank)));
  for (Rank rank = 0; rank < station.size; ++rank) station.contacts[rank] = wire::decode<Contact>(contacts[rank]);
  station.met = true;
  arrival_->finish();
  arrival_.reset();
  station.board.wake();
}

Party* Control::State::route(const Greeting& greeting) {
  if (greeting.version != Version{} || greeting.to != station.rank || !station.isRank(greeting.from)) return nullptr;
  if (greeting.purpose == Purpose::link) return &overlay;
  if (greeting.purpose == Purpose::inquiry) return &inquiries;
  return lines.admits(greeting) ? &lines : nullptr;
}

Control::State::Reach Control::State::reach() {
  const std::lock_guard lock(station.mutex);
  const Contact& own = station.contacts.at(station.rank);
  return {{own.address.host}, own.confined};
}

Ticket Control::State::ticketFor(std::span<const Rank> members, const Settings& settings) {
  const std::string listeningHost = reach().listeningHost();
  std::unique_lock lock(station.mutex);
  const std::string digest = sign(station.key, "members", members);
  const std::string secret = sign(station.key, "child", digest, children_[digest]++);
  const auto tag = wire::decode<uint64_t>(sign(secret, "tag"));
  const Rank first = members.front();
  Address address = station.contacts.at(first).address;
  if (station.rank == first) {
    GuestList list{station.key, first, tag};
    for (const Rank member : members) list.guests.push_back(station.contacts.at(member));
    Descriptor listener = listenOn(listeningHost, settings.ports);
    address.port = localAddress(listener).port;
    startMeeting(std::move(listener), secret, settings, std::move(list));
  } else {
    address.port = lines.awaitInvitation(lock, first, tag, settings.timeout);
  }
  return {secret, {address}};
}

void Control::State::leave() {
  constexpr Seconds patience{0.25};
  std::unique_lock lock(station.mutex);
  if (ended_) return;
  if (arrival_) arrival_->tellError();
  station.board.stopListening();
  overlay.sayGoodbye();
  // Closing a socket that has unread bytes resets it, which could take the goodbye along.
  station.changed.wait_for(lock, patience, [&] { return overlay.goodbyeHeard(); });
  ended_ = true;
  station.board.wake();
}

}  // namespace hetccl
