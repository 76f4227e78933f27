// A listener that has more clients than its queue holds.

#include <poll.h>
#include <sys/socket.h>

#include "control/ranks.hpp"
#include "control/secret.hpp"
#include "control/switchboard.hpp"

namespace hetccl::test {
namespace {

/// Both ends of some connections.
class Crowd final : public control::Party {
public:
  void dial(const control::Address& address) { board_.dial({address}, "key", {}, *this); }

  void expectServed(Descriptor listener, int clients) {
    board_.listen(std::move(listener), "key", [this](const control::Greeting&) { return this; });
    std::mutex mutex;
    std::unique_lock lock(mutex);
    while (opened_ < 2 * clients && !testing::Test::HasFailure()) board_.serve(lock, control::never);
  }

private:
  void opened(control::Connection&) override { ++opened_; }
  void received(control::Connection&, control::Message, std::string_view) override {}
  void lost(control::Connection&, const control::Loss& loss) override { ADD_FAILURE() << loss.text; }

  control::Switchboard board_{60s};
  int opened_ = 0;
};

TEST(FullQueue, AUnixClientThatIsTurnedAwayTriesAgain) {
  const control::Address address{"@hetccl-test-" + control::toHex(control::randomSecret())};
  Descriptor listener = control::tryToListen(address);
  ASSERT_EQ(listen(listener.get(), 1), 0);
  Crowd crowd;
  for (int client = 0; client < 20; ++client) crowd.dial(address);
  crowd.expectServed(std::move(listener), 20);
}

TEST(FullQueue, ATcpClientThatIsForgottenTriesAgain) {
  Descriptor listener = control::listenOn("127.0.0.1", {});
  Crowd crowd;
  crowd.dial(control::localAddress(listener));
  pollfd waiting{listener.get(), POLLIN, 0};
  ASSERT_EQ(poll(&waiting, 1, 30000), 1);
  const Descriptor forgotten = control::acceptClient(listener);
  crowd.expectServed(std::move(listener), 1);
}

}  // namespace
}  // namespace hetccl::test
