#include "control/meeting.hpp"

#include <map>

#include "base/thread.hpp"
#include "control/roll.hpp"
#include "control/secret.hpp"
#include "control/switchboard.hpp"

namespace hetccl::control {

using namespace std::chrono_literals;

class Meeting final : public Party {
public:
  Meeting(Descriptor listener, std::string secret, const Settings& settings, GuestList list)
      : board_(settings.heartbeatLimit), list_(std::move(list)), port_(localAddress(listener).port) {
    board_.listen(std::move(listener), std::move(secret),
                  [this](const Greeting& greeting) { return greeting.purpose == Purpose::join ? this : nullptr; });
    for (size_t rank = 1; rank < list_.guests.size(); ++rank) {
      const Contact& guest = list_.guests[rank];
      const Greeting greeting{Purpose::invitation, list_.inviter, guest.rank, list_.tag};
      invitations_[guest.rank] = {&board_.dial({guest.address}, list_.key, greeting, *this), guest.name()};
    }
    if (!list_.guests.empty()) closing_ = after(settings.timeout + 5s);  // In case its inviter never joins.
  }

  void run() {
    std::unique_lock lock(mutex_);
    while (!board_.idle()) {
      try {
        board_.serve(lock, std::min({deadline_, reminder_, announcement_, closing_}));
        keepTime();
      } catch (const std::exception& error) {
        fail(Error(hetcclSystemError, "the meeting point failed: {}", error.what()), 0s);
      }
    }
  }

  void dismissIfFailed() {
    const std::lock_guard lock(mutex_);
    if (!error_) return;
    announce();
    close();
    board_.wake();
  }

private:
  struct Invitation {
    Connection* connection;
    std::string name;
  };

  void opened(Connection& connection) override {
    if (connection.dialled()) return connection.send(Message::invitation, wire::encode(port_));
    if (!mayBeSameUser(connection.socket())) connection.drop();
  }

  void received(Connection& connection, Message kind, std::string_view payload) override {
    if (connection.dialled()) return;
    if (kind == Message::error) return fail(decodeError(payload), 0s);
    if (kind == Message::join && !attendees_.contains(&connection)) return admit(connection, payload);
    if (kind != Message::goodbye) return;
    attendees_.erase(&connection);
    connection.drop();
  }

  void lost(Connection& connection, const Loss& loss) override {
    if (connection.dialled()) {
      const auto invitation = invitations_.extract(connection.peer());
      return fail(
          Error(hetcclRemoteError, "{} of the parent communicator is gone: {}", invitation.mapped().name, loss.text),
          0s);
    }
    if (const auto attendee = attendees_.extract(&connection)) {
      const Rank rank = connection.peer();
      fail(Error(hetcclRemoteError, "{} was lost while the ranks met: {}", roll_.nameOf(rank), loss.text), 0s);
    }
  }

  void admit(Connection& connection, std::string_view payload) {
    attendees_[&connection] = Told::nothing;
    ++arrivals_;
    try {
      const Application& application = roll_.add(connection, payload);
      if (const auto deadline = after(Seconds(application.timeout)); deadline < deadline_) {
        deadline_ = deadline;
        timeout_ = Seconds(application.timeout);
      }
      if (arrivals_ == 1) reminder_ = after(30s);
      withdrawInvitation(application.contact.rank);
    } catch (const Error& error) {
      // Ranks that are told go away, perhaps with this process. So those that are about to come get a moment first.
      fail(error, 2s);
    }
    const bool allCame = arrivals_ >= roll_.size() && roll_.size() > 0;
    if (error_ && (allCame || announced_)) announce();
    if (allCame) close();
    if (allCame && !error_) welcome();
  }

  void withdrawInvitation(Rank rank) {
    if (static_cast<size_t>(rank) >= list_.guests.size()) return;
    if (const auto invitation = invitations_.extract(list_.guests[rank].rank)) invitation.mapped().connection->drop();
  }

  void welcome() {
    const std::string salt = randomSecret();
    for (const auto& [connection, told] : attendees_) {
      connection->send(Message::welcome, wire::encode(Welcome{salt, roll_.contactsFor(connection->peer())}));
    }
  }

  void fail(const Error& error, Clock::duration delay) {
    if (!error_) {
      error_ = error;
      closing_ = std::min(closing_, after(timeout_));
    }
    announcement_ = std::min(announcement_, Clock::now() + delay);
  }

  /// Ranks of this process come last: once told, they may end it.
  void announce() {
    announced_ = true;
    announcement_ = never;
    for (const bool here : {false, true}) {
      for (auto& [connection, told] : attendees_) {
        if (told == Told::error || roll_.isInThisProcess(connection->peer()) != here) continue;
        connection->send(Message::error, encodeError(*error_));
        told = Told::error;
      }
    }
  }

  void keepTime() {
    const auto now = Clock::now();
    if (now >= reminder_) {
      if (!error_) log(LogLevel::warning, "the ranks are still waiting for {}", roll_.absentees());
      reminder_ = never;
    }
    if (now >= deadline_) {
      fail(
          Error(hetcclRemoteError, "{} did not come within {} s (HETCCL_TIMEOUT)", roll_.absentees(), timeout_.count()),
          0s);
      deadline_ = never;
    }
    if (now >= announcement_) announce();
    // A guest that was lost will not come, and the others all have been here.
    if (announced_ && !list_.guests.empty() && invitations_.empty() && roll_.has(0)) close();
    if (now >= closing_) close();
  }

  void close() {
    board_.stopListening();
    for (const auto& [rank, invitation] : std::exchange(invitations_, {})) invitation.connection->drop();
    deadline_ = reminder_ = closing_ = never;
  }

  enum class Told { nothing, error };

  std::mutex mutex_;
  Switchboard board_;
  GuestList list_;
  uint16_t port_;
  Roll roll_;
  std::map<Connection*, Told> attendees_;
  std::map<Rank, Invitation> invitations_;  ///< By rank in the parent, until the guest has joined.
  int arrivals_ = 0;
  std::optional<Error> error_;
  bool announced_ = false;
  Seconds timeout_ = Settings{}.timeout;    ///< The one that ends at the deadline.
  Clock::time_point deadline_ = never;      ///< The first rank's timeout ends.
  Clock::time_point reminder_ = never;      ///< The log names those who are missing.
  Clock::time_point announcement_ = never;  ///< The ranks are told of the error.
  Clock::time_point closing_ = never;       ///< Nobody is waited for any more.
};

std::weak_ptr<Meeting> startMeeting(Descriptor listener, std::string secret, const Settings& settings,
                                    GuestList guests) {
  auto meeting = std::make_shared<Meeting>(std::move(listener), std::move(secret), settings, std::move(guests));
  startThread("hetccl-meeting", [meeting] { meeting->run(); }).detach();
  return meeting;
}

void dismissIfFailed(const std::weak_ptr<Meeting>& meeting) {
  if (const auto running = meeting.lock()) running->dismissIfFailed();
}

}  // namespace hetccl::control
