// Random calls on random layouts, each job with one random fault. No rank may hang, wait for the timeout or get a wrong
// result, and the survivors must be able to go on. benchmarks/faults/chaos runs many more.
#include <csignal>
#include <ctime>
#include <deque>

#include "faults/faults.hpp"

namespace hetccl::test {
namespace {

/// The victim survives those from `revoke` on.
enum class Fault { kill, crash, exit, abort, revoke, otherCall, otherCount };
constexpr std::array faultNames = {"kill", "crash", "exit", "abort", "revoke", "other call", "other count"};

struct Scenario {
  explicit Scenario(uint64_t seed) : seed(seed) {
    Random random(seed);
    constexpr std::array devices = {"host", "host", "host", "mock:0", "mock:1", "mock:2", "mock:3", "mock:4", "mock:5"};
    const auto anyDevice = [&] { return random() % 40 == 0 ? "opencl" : devices[random() % devices.size()]; };
    const std::array<std::string, 2> vendors = {anyDevice(), anyDevice()};
    const uint64_t size = 2 + random() % 4;
    const uint64_t hosts = 1 + random() % 3;
    for (uint64_t rank = 0; rank < size; ++rank) {
      const uint64_t cluster = random() % 3 / 2;
      std::string device = vendors[cluster];
      if (device.starts_with("mock")) device = fmt::format("mock:{}", device.back() - '0' + rank * mock::variantCount);
      layout += fmt::format("{}/c{}@h{} ", device, cluster, random() % hosts);
    }
    fault = static_cast<Fault>(random() % faultNames.size());
    victim = static_cast<Rank>(random() % size);
    batch = static_cast<int>(random() % 4);
    delay = std::chrono::microseconds(random() % 3000);
  }

  bool victimStays() const { return fault >= Fault::revoke; }
  int victimsStatus() const { return fault == Fault::kill ? 128 + SIGKILL : fault == Fault::crash ? 3 : 0; }

  uint64_t seed;
  std::string layout;
  Fault fault;
  Rank victim;
  int batch;                        ///< The fault comes with this batch of calls,
  std::chrono::microseconds delay;  ///< and so much later, if it can come at any moment.
};

class ChaoticRank {
public:
  ChaoticRank(Communicator& comm, const Scenario& scenario)
      : comm_(comm), scenario_(scenario), agreed_(scenario.seed), own_(scenario.seed * maxRanks + comm.rank()) {}

  void run() {
    const std::string message = errorOf([&] {
      sumOver(comm_, 1);  // No fault comes before every rank has its communicator.
      for (int batch = 0;; ++batch) runBatch(comm_.rank() == scenario_.victim && batch >= scenario_.batch);
    });
    saboteur_ = {};
    EXPECT_THAT(message, Not(HasSubstr("TIMEOUT")));
    if (scenario_.fault < Fault::otherCall) {
      EXPECT_THAT(message, HasSubstr(fmt::format("rank {} (", scenario_.victim)));
    }
    const Communicator next =
        comm_.shrink(scenario_.victimStays() ? std::vector<int>{} : std::vector{scenario_.victim}, HETCCL_SHRINK_ABORT);
    next.synchronize(stream_.get());
    next.synchronize();
    EXPECT_EQ(sumOver(next, 1), next.size());
  }

private:
  static constexpr size_t largest = 200 * KiB;

  void runBatch(bool faulty) {
    hetcclStream_t stream = own_() % 2 != 0 ? stream_.get() : nullptr;
    trials_.clear();
    arena_.reset();
    for (uint64_t left = 1 + agreed_() % 3; left > 0; --left) {
      const checking::Call call = randomCall();
      trials_.emplace_back(comm_, stream, arena_, faulty ? distorted(call) : call, agreed_());
    }
    if (faulty) strike();
    if (agreed_() % 3 == 0) {
      const Group group;
      issueAll();
    } else {
      issueAll();
    }
    for (Trial& trial : trials_) trial.fetch();
    comm_.synchronize(stream);
    for (Trial& trial : trials_) trial.verify();
  }

  void issueAll() {
    for (const Trial& trial : trials_) {
      if (own_() % 4 == 0) std::this_thread::sleep_for(std::chrono::microseconds(own_() % 2000));
      trial.issue();
    }
  }

  checking::Call randomCall() {
    const auto kind = static_cast<checking::Kind>(agreed_() % checking::kinds.size());
    const auto type = static_cast<hetcclDataType_t>(agreed_() % hetcclNumTypes);
    checking::Call call = checking::callOfSize(kind, largest >> agreed_() % 16, type, comm_.size());
    call.root = static_cast<Rank>(agreed_() % comm_.size());
    return call;
  }

  checking::Call distorted(checking::Call call) const {
    // A collective in place of a send and a receive is a deadlock, which only the timeout ends.
    if (scenario_.fault == Fault::otherCall && call.kind < checking::Kind::sendRecv) return {.count = 777};
    if (scenario_.fault == Fault::otherCount && call.counts.empty()) call.count /= 2;
    return call;
  }

  void strike() {
    if (scenario_.fault == Fault::exit) std::exit(0);
    if (scenario_.fault == Fault::abort) {
      comm_.synchronize(stream_.get());
      comm_.synchronize();
      trials_.front().issue();  // Peers must not take what is left of it for data.
      comm_.abort();
      _exit(0);
    }
    if (saboteur_.joinable() || scenario_.fault > Fault::revoke) return;
    saboteur_ = std::jthread([this] {
      std::this_thread::sleep_for(scenario_.delay);
      if (scenario_.fault == Fault::kill) raise(SIGKILL);
      if (scenario_.fault == Fault::crash) _exit(3);
      comm_.revoke();
    });
  }

  Communicator& comm_;
  const Scenario& scenario_;
  Random agreed_;
  Random own_;
  Arena arena_{comm_, 3 * (3 * largest + 16 * KiB)};
  std::deque<Trial> trials_;  ///< They outlast a failed batch, whose copies are still on its stream.
  Stream stream_{comm_};
  std::jthread saboteur_;
};

uint64_t numberInEnvironment(const char* name, uint64_t otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoull(value) : otherwise;
}

TEST(Chaos, EveryFaultEndsInAnErrorAndTheSurvivorsGoOn) {
  const uint64_t first = numberInEnvironment("HETCCL_TEST_FIRST_FAULT", 0);
  for (uint64_t seed = first; seed < first + numberInEnvironment("HETCCL_TEST_FAULTS", sanitized ? 8 : 25); ++seed) {
    const Scenario scenario(seed);
    const auto ranks = faultyJob(scenario.layout).tryOnProcesses([&](Communicator& comm) {
      alarm(60);
      ChaoticRank(comm, scenario).run();
    });
    for (Rank rank = 0; rank < std::ssize(ranks); ++rank) {
      EXPECT_EQ(ranks[rank].status, rank == scenario.victim ? scenario.victimsStatus() : 0)
          << fmt::format("fault {}: {} on rank {} of {}\nrank {} says:\n", seed,
                         faultNames[static_cast<size_t>(scenario.fault)], scenario.victim, scenario.layout, rank)
          << ranks[rank].out << ranks[rank].err;
    }
  }
}

}  // namespace
}  // namespace hetccl::test
