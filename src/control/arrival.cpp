#include "control/arrival.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/wire.hpp"

namespace hetccl::control {

using namespace std::chrono_literals;

Arrival::Arrival(Station& station, Ticket ticket, Application application)
    : station_(station), ticket_(std::move(ticket)), application_(std::move(application)) {
  // The likelier addresses get a head start, and one that leads nowhere delays the others no further.
  for (size_t i = 0; i < ticket_.addresses.size(); ++i) attempts_.push_back({start_ + static_cast<int>(i) * 100ms});
}

void Arrival::tellError() {
  if (!meeting_ || !station_.failure.happened() || std::exchange(errorKnown_, true)) return;
  meeting_->send(Message::error, encodeError(station_.failure.error()));
}

Clock::time_point Arrival::advance() {
  tellError();
  if (station_.failure.happened()) return never;
  Clock::time_point next = never;
  for (size_t i = 0; i < attempts_.size(); ++i) {
    Attempt& attempt = attempts_[i];
    if (attempt.turn <= Clock::now()) {
      const Greeting greeting{Purpose::join, station_.rank, 0, i};
      attempt.connection = &station_.board.dial({ticket_.addresses[i]}, ticket_.secret, greeting, *this);
      attempt.turn = never;
    }
    next = std::min(next, attempt.turn);
  }
  return next;
}

void Arrival::opened(Connection& connection) {
  if (!mayBeSameUser(connection.socket())) throw Error(hetcclSystemError, "it belongs to another user");
  for (const Attempt& attempt : std::exchange(attempts_, {})) {
    if (attempt.connection && attempt.connection != &connection) attempt.connection->drop();
  }
  meeting_ = &connection;
  application_.contact.address.host = localAddress(connection.socket()).host;
  connection.send(Message::join, wire::encode(application_));
}

void Arrival::received(Connection&, Message kind, std::string_view payload) {
  if (kind == Message::welcome && !welcome_) welcome_ = wire::decode<Welcome>(payload);
  if (kind != Message::error) return;
  station_.fail(decodeError(payload));
  errorKnown_ = true;
}

void Arrival::lost(Connection& connection, const Loss& loss) {
  if (&connection != meeting_) return attemptFailed(connection.greeting().tag, loss);
  meeting_ = nullptr;
  if (welcome_) return;
  const char* owner = ticket_.patient ? "rank 0" : "the process that made the id";
  station_.fail(Error(hetcclRemoteError, "the meeting point, in {}, was lost: {}", owner, loss.text));
}

void Arrival::attemptFailed(size_t index, const Loss& loss) {
  const auto now = Clock::now();
  Attempt& attempt = attempts_[index];
  attempt.connection = nullptr;
  attempt.loss = loss;
  attempt.rejectedSince = loss.kind == Loss::Kind::otherKey ? std::min(attempt.rejectedSince, now) : never;
  // The meeting point of the job's previous communicator may be there for a moment yet.
  if (attempt.rejectedSince < now - 3s) {
    return station_.fail(Error(hetcclInvalidUsage,
                               "the meeting point at {} has another secret: HETCCL_TOKEN differs from rank 0's, or "
                               "another job is using that address",
                               ticket_.addresses[index].text()));
  }
  if (ticket_.patient) attempt.turn = now + std::clamp<Clock::duration>((now - start_) / 8, 2ms, 500ms);
  const auto hopeful = [](const Attempt& other) { return other.connection || other.turn != never; };
  if (std::any_of(attempts_.begin(), attempts_.end(), hopeful)) return;
  station_.fail(Error(hetcclRemoteError,
                      "cannot reach the meeting point ({}); an id serves one communicator, and the process that made "
                      "it must live until the ranks have met",
                      describeAttempts()));
}

std::string Arrival::describeAttempts() const {
  std::vector<std::string> outcomes;
  for (size_t i = 0; i < attempts_.size(); ++i) {
    const auto& loss = attempts_[i].loss;
    outcomes.push_back(fmt::format("{}: {}", ticket_.addresses[i].text(), loss ? loss->text : "no answer"));
  }
  return fmt::format("{}", fmt::join(outcomes, "; "));
}

Error Arrival::timeoutError() const {
  const double seconds = station_.timeout.count();
  if (meeting_) return {hetcclRemoteError, "the ranks did not meet within {} s (HETCCL_TIMEOUT)", seconds};
  return {hetcclRemoteError, "{} within {} s (HETCCL_TIMEOUT); tried {}",
          ticket_.patient ? "rank 0 did not come, or cannot be reached," : "the meeting point did not answer", seconds,
          describeAttempts()};
}

void Arrival::finish() {
  if (!meeting_) return;
  meeting_->send(Message::goodbye);
  std::exchange(meeting_, nullptr)->drop();
}

}  // namespace hetccl::control
