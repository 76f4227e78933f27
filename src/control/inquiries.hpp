#pragma once

#include <memory>
#include <set>

#include "control/station.hpp"

namespace hetccl::control {

/// Questions to other ranks' witnesses. Each is a connection of its own, to which the other end sends its answer.
class Inquiries final : public Party {
public:
  explicit Inquiries(Station& station) : station_(station) {}

  void ask(Rank peer) {
    if (station_.isRank(peer) && peer != station_.rank && unanswered_.insert(peer).second) {
      station_.dial(Purpose::inquiry, peer, 0, *this);
    }
  }

private:
  void opened(Connection& connection) override {
    if (connection.dialled()) return;
    station_.witness ? connection.send(Message::answer, station_.witness->answer()) : connection.drop();
  }

  void received(Connection& connection, Message kind, std::string_view payload) override {
    if (!connection.dialled()) return connection.drop();
    if (kind == Message::answer && station_.witness) station_.witness->hear(payload);
    unanswered_.erase(connection.peer());
    connection.drop();
  }

  void lost(Connection& connection, const Loss&) override {
    if (connection.dialled()) unanswered_.erase(connection.peer());
  }

  Station& station_;
  std::set<Rank> unanswered_;
};

}  // namespace hetccl::control
