#pragma once

#include <optional>
#include <vector>

#include "control/station.hpp"
#include "control/ticket.hpp"

namespace hetccl::control {

/// A rank's visit to the meeting point. It stays until the ranks have linked up, since errors have no other way yet.
class Arrival final : public Party {
public:
  Arrival(Station& station, Ticket ticket, Application application);

  /// Tries the addresses whose turn has come, and passes on our error. Returns when to call it again.
  Clock::time_point advance();
  void tellError();
  const std::optional<Welcome>& welcome() const { return welcome_; }
  /// Why no welcome has come.
  Error timeoutError() const;
  void finish();

private:
  struct Attempt {
    Clock::time_point turn;
    Connection* connection = nullptr;
    std::optional<Loss> loss;
    Clock::time_point rejectedSince = never;
  };

  void opened(Connection& connection) override;
  void received(Connection& connection, Message kind, std::string_view payload) override;
  void lost(Connection& connection, const Loss& loss) override;
  void attemptFailed(size_t index, const Loss& loss);
  std::string describeAttempts() const;

  Station& station_;
  Ticket ticket_;
  Application application_;
  Clock::time_point start_ = Clock::now();
  std::vector<Attempt> attempts_;  ///< By address.
  Connection* meeting_ = nullptr;
  std::optional<Welcome> welcome_;
  bool errorKnown_ = false;  ///< To the meeting point.
};

}  // namespace hetccl::control
