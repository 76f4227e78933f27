#include <poll.h>
#include <sys/socket.h>

#include <random>

#include "control/handshake.hpp"
#include "control/ranks.hpp"
#include "control/secret.hpp"
#include "control/switchboard.hpp"
#include "control/ticket.hpp"

namespace hetccl::test {
namespace {

using control::Handshake;

std::string noise(std::mt19937& random, size_t length) {
  std::string bytes(length, 0);
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

/// Clients of one of the job's own listeners that send nothing, a little, or a lot of garbage.
std::vector<Descriptor> besiege(const control::Address& address) {
  std::mt19937 random(1);
  std::vector<Descriptor> clients;
  for (int i = 0; i < 300; ++i) {
    pollfd connected{clients.emplace_back(control::startConnecting(address, "")).get(), POLLOUT, 0};
    EXPECT_EQ(poll(&connected, 1, 30000), 1);
    const std::string garbage = noise(random, i % 3 * (i % 2 ? 10 : 2000));
    send(connected.fd, garbage.data(), garbage.size(), MSG_NOSIGNAL);
  }
  return clients;
}

bool wasDropped(const Descriptor& client) {
  pollfd closed{client.get(), POLLRDHUP, 0};
  return poll(&closed, 1, 30000) == 1;
}

TEST(Strangers, AreDroppedWhileTheJobGoesOn) {
  Settings settings = onLoopback();
  settings.heartbeatLimit = 2s;
  const hetcclUniqueId id = makeUniqueId(settings);
  auto forged = control::Ticket::from(id);
  forged.secret = control::randomSecret();
  auto clients = besiege(forged.addresses.front());
  EXPECT_TRUE(says(errorOf([&] { Member(forged.toId(), 0, 2); }), "another secret"));
  Team team(2);
  inThreads(2, [&](Rank rank) { team[rank] = std::make_unique<Member>(id, rank, 2, settings); });
  EXPECT_TRUE(std::all_of(clients.begin(), clients.end(), wasDropped));

  team[0]->control.connect(1, 0);
  Descriptor socket;
  ASSERT_TRUE(eventually([&] { return bool(socket = team[1]->control.takeConnection(0, 0)); }));
  clients = besiege(control::localAddress(socket));
  inThreads(2, [&](Rank rank) { Member(*team[rank], {1, 0}).expectGatherWorks(); });
  EXPECT_TRUE(std::all_of(clients.begin(), clients.end(), wasDropped));
  inThreads(2, [&](Rank rank) { team[rank]->expectGatherWorks(); });
}

/// Knows the secret, and sends the meeting point these bytes.
class Babbler final : public control::Party {
public:
  explicit Babbler(std::string bytes) : bytes_(std::move(bytes)) {}

  void visit(const control::Ticket& ticket) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    control::Switchboard board(30s);
    board.dial({ticket.addresses.front()}, ticket.secret, {.from = 1}, *this);
    while (!board.idle()) board.serve(lock, control::never);
  }

private:
  void opened(control::Connection& connection) override {
    send(connection.socket().get(), bytes_.data(), bytes_.size(), MSG_NOSIGNAL);
    shutdown(connection.socket().get(), SHUT_WR);
  }
  void received(control::Connection&, control::Message, std::string_view) override {}
  void lost(control::Connection&, const control::Loss&) override {}

  std::string bytes_;
};

TEST(Frames, DamagedOnesFromARankEndInAnError) {
  const control::Application application{{1, {"127.0.0.1", 0}, true, "here"}, 3, {"127.0.0.1"}, "machine", 1, 60};
  const std::string join = wire::encode(control::Message::join, wire::encode(application));
  Settings hasty = onLoopback();
  hasty.timeout = 1ms;
  std::mt19937 random(1);
  for (size_t position = 0; position < join.size(); ++position) {
    const hetcclUniqueId id = makeUniqueId(hasty);
    std::string bytes = join + wire::encode(static_cast<uint8_t>(random() % 12), noise(random, random() % 20));
    bytes[position] = static_cast<char>(random());
    Babbler(bytes).visit(control::Ticket::from(id));
    EXPECT_FALSE(errorOf([&] { Member(id, 0, 3, hasty); }).starts_with("(nothing")) << position;
  }
}

TEST(Handshake, BothEndsProveTheKeyWithoutSendingIt) {
  const std::string key = control::randomSecret();
  Handshake server(key);
  Handshake client(key, {control::Purpose::transport, 3, 4, 5});
  client.start();
  const std::string challenge = server.start();
  const std::string answer = client.receive(challenge).reply;
  ASSERT_EQ(answer.size(), server.expected());
  const auto [outcome, proof] = server.receive(answer);
  EXPECT_EQ(outcome, Handshake::Outcome::trusted);
  EXPECT_EQ(server.greeting().tag, 5U);
  EXPECT_EQ((challenge + answer + proof).find(key.substr(0, 8)), std::string::npos);
  EXPECT_EQ(client.receive(answer.substr(answer.size() - proof.size())).outcome, Handshake::Outcome::otherKey)
      << "the client's own proof, sent back";
  EXPECT_EQ(client.receive(proof).outcome, Handshake::Outcome::trusted);

  server.start();
  EXPECT_EQ(server.receive(answer).outcome, Handshake::Outcome::otherKey) << "a replay";
}

TEST(Handshake, EveryByteOfTheAnswerIsSigned) {
  Handshake server("key");
  Handshake client("key", {});
  for (size_t i = 0; i < server.expected(); ++i) {
    client.start();
    std::string answer = client.receive(server.start()).reply;
    answer[i] ^= 1;
    EXPECT_EQ(server.receive(answer).outcome, Handshake::Outcome::otherKey) << i;
  }
}

TEST(Ticket, KeepsTheAddressesThatFitAndSurvivesDamage) {
  control::Ticket ticket{control::randomSecret(), {{"192.0.2.1", 1}, {"2001:db8::1", 65535}}};
  ticket.addresses.resize(40, {"198.51.100.7", 7});
  const auto read = control::Ticket::from(ticket.toId());
  EXPECT_EQ(read.secret, ticket.secret);
  ASSERT_EQ(read.addresses.size(), 11U);
  EXPECT_EQ(read.addresses[1].text(), "[2001:db8::1]:65535");
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    hetcclUniqueId id = ticket.toId();
    id.internal[random() % sizeof id.internal] = static_cast<char>(random());
    const std::string error = errorOf([&] { control::Ticket::from(id); });
    EXPECT_TRUE(error.starts_with("(nothing") || error.starts_with("commId")) << error;
  }
}

}  // namespace
}  // namespace hetccl::test
